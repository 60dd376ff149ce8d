// A store with no transactions, and small rows, holds each log and each note as a series of entries:
//   <series>:<order>.<random>.<b if the entry replaces all before it, else a>.<number of parts>:<part>
// Part 0 is written last and removed first, so an entry exists exactly when it is whole.
import { fromBase64, randomText, toBase64 } from '../../core/index.js'

/** The part of AsyncStorage that is used. Its calls may also be synchronous. */
export interface KeyValueStore {
  getItem(key: string): Promise<string | null | undefined> | string | null | undefined
  setItem(key: string, value: string): unknown
  removeItem(key: string): unknown
  getAllKeys(): Promise<readonly string[]> | readonly string[]
}

const fieldsOf = (entry: string) => {
  const [order, , kind, parts] = entry.split('.')
  return { order: Number(order), isBase: kind === 'b', parts: Number(parts) }
}

/** A series as it is now. It holds only while nothing else writes to the store. */
export class Series {
  /** The entries in force, oldest first. */
  readonly entries: string[]
  private readonly store: KeyValueStore
  private readonly prefix: string
  /** What follows the prefix in each stored key, parts 0 first. */
  private readonly stored: string[]

  constructor(store: KeyValueStore, name: string, keys: readonly string[]) {
    this.store = store
    this.prefix = `${name}:`
    const own = keys.filter((key) => key.startsWith(this.prefix)).map((key) => key.slice(this.prefix.length))
    const heads = own.filter((key) => key.endsWith(':0')).sort((a, b) => fieldsOf(a).order - fieldsOf(b).order)
    const whole = heads.map((key) => key.slice(0, -2))
    const base = whole.map((entry) => fieldsOf(entry).isBase).lastIndexOf(true)
    this.entries = whole.slice(Math.max(0, base))
    this.stored = [...heads, ...own.filter((key) => !key.endsWith(':0'))]
  }

  async get(entry: string): Promise<Uint8Array> {
    let text = ''
    for (let part = 0; part < fieldsOf(entry).parts; part++) {
      text += (await this.store.getItem(`${this.prefix}${entry}:${part}`)) ?? ''
    }
    return fromBase64(text)
  }

  /** Returns the new entry. A base takes the place of all others, at the moment that it is whole. */
  async add(bytes: Uint8Array, rowLength: number, isBase: boolean): Promise<string> {
    const text = toBase64(bytes)
    const parts = Math.ceil(text.length / rowLength)
    const order = fieldsOf(this.entries[this.entries.length - 1] ?? '0').order + 1
    const entry = `${order}.${randomText()}.${isBase ? 'b' : 'a'}.${parts}`
    for (let part = parts - 1; part >= 0; part--) {
      await this.store.setItem(`${this.prefix}${entry}:${part}`, text.slice(part * rowLength, (part + 1) * rowLength))
    }
    if (isBase) await this.keepOnly([])
    return entry
  }

  /** Removes all other rows that were there at the start, oldest first, so that nothing replaced comes back. */
  async keepOnly(entries: readonly string[]): Promise<void> {
    const kept = new Set(entries)
    const isKept = (key: string) => kept.has(key.slice(0, key.indexOf(':')))
    for (const key of this.stored.splice(0)) {
      if (isKept(key)) this.stored.push(key)
      else await this.store.removeItem(this.prefix + key)
    }
  }
}
