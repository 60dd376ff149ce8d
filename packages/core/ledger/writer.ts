import { fail, quote } from '../base/errors.js'
import { byteLength } from '../base/json.js'
import { limits } from '../base/limits.js'
import { isChunk } from '../format/chunks.js'
import { bytesOf } from '../format/commits.js'
import { hashText, type Random, randomText, systemRandom } from '../format/ids.js'
import { type Author, type Commit, StoredRecord } from '../format/record.js'
import { type Fields, RECORD_FORMAT } from '../format/record-format.js'
import type { Ledger } from './ledger.js'

/**
 * A Yjs client id is 52 bits of a hash of its actor. So nobody can open another's id under their own
 * name, even on a server that was restored from a backup and has forgotten it.
 */
export function writerIdOf(actor: string | undefined, nonce: string): number {
  return Number.parseInt(hashText(JSON.stringify([actor ?? null, nonce])).slice(0, 13), 16) || 1
}

/** One actor's pen in one space. It can outlive a ledger, so that a reloaded space gains no new id. */
export class Writer {
  readonly author: Author
  readonly random: Random
  private id = 0
  private nonce = ''
  private next = -1

  constructor(author: Author = {}, random: Random = systemRandom) {
    this.author = { actor: author.actor, session: author.session }
    this.random = random
  }

  /** Later commits go under a new id that names this actor. */
  rename(actor: string): void {
    if (actor === this.author.actor) return
    this.author.actor = actor
    this.next = -1
  }

  /** If its id is among these, later commits go under a new one. */
  retire(ids: ReadonlySet<number>): void {
    if (ids.has(this.id)) this.next = -1
  }

  /** Makes the record at `index` of the next commit. Nothing is used up before `finish`. */
  draft(ledger: Ledger, index: number, fields: Fields): StoredRecord {
    // Reusing a clock would fork the id for good, so any surprise means a new one.
    if (index === 0 && ledger.clockOf(this.id) !== this.next) {
      this.nonce = randomText(this.random)
      this.id = writerIdOf(this.author.actor, this.nonce)
      this.next = 0
    }
    const record = new StoredRecord(this.id, Math.max(this.next, 1) + index, fields)
    record.author = this.author
    return record
  }

  /**
   * Turns drafted records into a commit, after the writer's first record if this is its first, and after a commit for
   * each chunk that opens it. Add them at once.
   */
  finish(records: readonly StoredRecord[]): Commit[] {
    if (!isChunk(records[0] as StoredRecord)) return this.seal(records)
    const end = records.findIndex((record) => !isChunk(record))
    const groups = (end < 0 ? records : records.slice(0, end)).map((chunk) => [chunk])
    if (end > 0) groups.push(records.slice(end))
    for (const { fields } of records) fields.c = undefined
    return groups.flatMap((group) => this.seal(group))
  }

  private seal(records: readonly StoredRecord[]): Commit[] {
    const { writer, clock, recordedAt } = records[0] as StoredRecord
    const size = records.length
    for (const record of records) {
      if (size > 1) record.fields.c = [record.clock - clock, size]
      record.body = JSON.stringify(record.fields)
      if (record.body.length * 3 > limits.recordBytes && byteLength(record.body) > limits.recordBytes) {
        const what = record.key ? `The write to ${quote(record.key)}` : `The ${record.type}`
        fail('limit_exceeded', `${what} is over ${limits.recordBytes} bytes; store it in parts.`)
      }
    }
    const commit = { writer, clock, size, records, elided: undefined }
    if (size > 1 && bytesOf(commit) > limits.commitBytes) {
      fail('limit_exceeded', `The commit is over ${limits.commitBytes} bytes; split it.`)
    }
    const isFirst = this.next === 0
    this.next = clock + size
    if (!isFirst) return [commit]
    const body = JSON.stringify({
      f: RECORD_FORMAT,
      t: 'writer',
      v: { nonce: this.nonce, ...this.author },
      at: recordedAt,
    })
    return [
      { writer, clock: 0, size: 1, records: [new StoredRecord(writer, 0, JSON.parse(body), body)], elided: undefined },
      commit,
    ]
  }

  /** A commit of records that need no schema, such as a server's refusals. */
  write(ledger: Ledger, at: number, records: readonly Omit<Fields, 'f' | 'at'>[]): Commit[] {
    return this.finish(records.map((fields, index) => this.draft(ledger, index, { f: RECORD_FORMAT, ...fields, at })))
  }
}
