import { fail, getOrAdd, hashText, type Storage, type StorageEvents, seal } from '../../core/index.js'
import { sealNote, unsealNote } from '../note-text.js'
import { unsealRows } from '../rows.js'
import { CallQueue, type Calls } from './call-queue.js'
import { type KeyValueStore, Series } from './series.js'

export type { KeyValueStore }

export interface KeyValueOptions {
  /** Starts every key. Two prefixes are two separate replicas. Default: `factweave`. */
  prefix?: string | undefined
  /** The most characters in one value. Default: 500,000, as Android cannot read a row of 2 MB. */
  rowLength?: number | undefined
  /** How long a call may take. Default: 30 s. */
  timeoutMs?: number | undefined
}

const FORMAT = 1

const queuesByStore = new WeakMap<KeyValueStore, CallQueue>()

/** Stores spaces in AsyncStorage, or anything of its shape, for one JavaScript runtime at a time. */
export function keyValueStorage(store: KeyValueStore, options: KeyValueOptions = {}): Storage {
  const { prefix = 'factweave', rowLength = 500_000, timeoutMs } = options
  for (const method of ['getItem', 'setItem', 'removeItem', 'getAllKeys'] as const) {
    if (typeof store?.[method] !== 'function') fail('invalid_argument', `The store needs a ${method} function.`)
  }
  if (!Number.isInteger(rowLength) || rowLength < 1) {
    fail('invalid_argument', `rowLength is ${rowLength}; give a whole number above 0.`)
  }
  const queue = getOrAdd(queuesByStore, store, () => new CallQueue('The key-value store'))
  return {
    open(space, events) {
      const name = `${prefix}:${hashText(space)}:`
      return queue.share(callsOn(store, name, rowLength, space, events), { name, space, events, timeoutMs })
    },
  }
}

function callsOn(store: KeyValueStore, name: string, rowLength: number, space: string, events: StorageEvents): Calls {
  const root = `${name}${FORMAT}:`
  let known = new Set<string>()

  async function listKeys(): Promise<string[]> {
    const keys = (await store.getAllKeys()).filter((key) => key.startsWith(name))
    const foreign = keys.find((key) => !key.startsWith(root))
    if (foreign) fail('unsupported_version', `The key ${foreign} has a later format; upgrade factweave.`)
    return keys
  }

  /** Also removes what an interrupted call left behind. */
  async function load(path: string): Promise<Series> {
    const series = new Series(store, root + path, await listKeys())
    await series.keepOnly(series.entries)
    return series
  }

  async function unreadIn(log: Series): Promise<Uint8Array[]> {
    const rows: Uint8Array[] = []
    for (const entry of log.entries) if (!known.has(entry)) rows.push(await log.get(entry))
    return unsealRows(rows, space, events)
  }

  return {
    rewind: () => known.clear(),
    async read() {
      const log = await load('log')
      const updates = await unreadIn(log)
      known = new Set(log.entries)
      return updates
    },
    async append(update) {
      known.add(await (await load('log')).add(seal(update), rowLength, false))
    },
    async compact(merge) {
      const log = await load('log')
      known = new Set([await log.add(seal(merge(await unreadIn(log))), rowLength, true)])
    },
    async note(note, change) {
      const series = await load(`note-${hashText(note)}`)
      const [entry] = series.entries
      const stored = unsealNote(entry ? await series.get(entry) : undefined, space, events)
      const text = change(stored)
      if (text === stored) return text
      if (text === undefined) await series.keepOnly([])
      else await series.add(sealNote(text), rowLength, true)
      return text
    },
    async clear() {
      const keys = await listKeys()
      const paths = new Set(keys.map((key) => key.slice(root.length, key.indexOf(':', root.length))))
      for (const path of paths) await new Series(store, root + path, keys).keepOnly([])
    },
  }
}
