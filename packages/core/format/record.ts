import { canonicalJson, type Json } from '../base/json.js'
import { idOf, type Position } from './ids.js'
import { type Offset, UNMEASURED } from './offset.js'
import { type Evidence, type Fields, type Range, SOURCES, type Source } from './record-format.js'

/** Who is behind a Yjs client id. Shared by all of its records. */
export interface Author {
  actor?: string | undefined
  session?: string | undefined
}

export type RemovalCause = 'erased' | 'pruned' | 'refused'

const NOBODY: Author = {}
const NONE: readonly string[] = []

/** One immutable entry of a space. A record of a later format has the type `unknown`, and only its envelope. */
export class StoredRecord {
  readonly id: string
  readonly writer: number
  readonly clock: number
  readonly fields: Fields
  /** The exact text that is stored and relayed. */
  body: string
  author = NOBODY
  /** Places its times on the server's clock. */
  offset = UNMEASURED
  /** Its place in this ledger's order of arrival, which other replicas do not share. */
  arrival = -1
  /** Set once it has left the ledger. It is never encoded again. */
  gone: RemovalCause | undefined = undefined
  /** The record, next in its commit, that holds the words that this one quotes from a message. */
  quote: StoredRecord | undefined = undefined
  /** On a record that is set aside: the ids of the markers that it was found to come after. They are not its killers. */
  declare outlives?: readonly string[] | undefined
  /** On a marker that this device met while connected: the offset of its system clock then. Only its disk keeps this. */
  declare heard?: Offset | undefined

  constructor(writer: number, clock: number, fields: Fields, body = '', id = idOf(writer, clock)) {
    this.id = id
    this.writer = writer
    this.clock = clock
    this.fields = fields
    this.body = body
  }

  get type(): string {
    return this.fields.t
  }
  /** The id of its commit, which is also the id of that commit's receipt. */
  get commit(): string {
    return this.fields.c ? idOf(this.writer, this.clock - this.fields.c[0]) : this.id
  }
  get topic(): string {
    return this.fields.topic ?? ''
  }
  get key(): string {
    return this.fields.k ?? ''
  }
  get op(): string {
    return this.fields.op ?? ''
  }
  get value(): Json | undefined {
    return this.fields.v
  }
  /** What a set's claim is about. Empty for any other claim. */
  get member(): string {
    return this.op === 'add' || this.op === 'remove' ? canonicalJson(this.value ?? null) : ''
  }
  get rank(): number {
    return this.fields.src ?? 0
  }
  get source(): Source {
    return SOURCES[this.rank] as Source
  }
  get confidence(): number {
    return this.fields.conf ?? 1
  }
  get recordedAt(): number {
    return this.fields.at ?? 0
  }
  get saidAt(): number {
    return this.fields.said ?? this.recordedAt
  }
  get actor(): string | undefined {
    return this.author.actor
  }
  get session(): string | undefined {
    return this.fields.session ?? this.author.session
  }
  get evidence(): Evidence | undefined {
    const quote = this.quote?.gone ? undefined : this.quote?.value
    return typeof quote === 'string' ? { ...this.fields.ev, quote } : this.fields.ev
  }
  get replaces(): readonly string[] {
    return this.fields.rep ?? NONE
  }
  /** What it replaces, less its own earlier copies. */
  get supersedes(): readonly string[] {
    const { was } = this.fields
    return was ? this.replaces.filter((id) => !was.includes(id)) : this.replaces
  }
  get hasWindow(): boolean {
    return this.fields.from !== undefined || this.fields.to !== undefined
  }
  get validFrom(): number {
    return this.fields.from ?? Number.NEGATIVE_INFINITY
  }
  get validTo(): number {
    return this.fields.to ?? Number.POSITIVE_INFINITY
  }
}

export function isDeletion({ type }: Pick<StoredRecord, 'type'>): boolean {
  return type === 'erase' || type === 'prune'
}

/** The last tie-break. Of one writer's records, the later is greater. */
export function compareIds(a: StoredRecord, b: StoredRecord): number {
  return a.writer - b.writer || a.clock - b.clock
}

/** The order of writing, the same on every replica. */
export function compareRecorded(a: StoredRecord, b: StoredRecord): number {
  return a.recordedAt - b.recordedAt || compareIds(a, b)
}

/** The order of the conversation, the same on every replica. */
export function compareSaid(a: StoredRecord, b: StoredRecord): number {
  return a.saidAt - b.saidAt || compareIds(a, b)
}

/**
 * Consecutive clocks of one writer that become visible together. A clock with no record, or with
 * one that is gone, is a tombstone, unless it is elided.
 */
export interface Commit extends Position {
  readonly size: number
  readonly records: readonly StoredRecord[]
  /** The clocks whose records are held elsewhere, in order. No commit can be made without saying which those are. */
  readonly elided: readonly Range[] | undefined
}

export function countTypes(records: Iterable<StoredRecord>): Record<string, number> {
  const counts = new Map<string, number>()
  for (const { type } of records) counts.set(type, (counts.get(type) ?? 0) + 1)
  return Object.fromEntries(counts)
}

/** Names a record for good, also once it has been written again. */
export const firstIdOf = ({ id, fields }: StoredRecord): string => fields.was?.[0] ?? id

export const isWrittenHere = ({ offset }: StoredRecord) => offset.skew !== undefined
