import { fail } from '../base/errors.js'
import type { StoredRecord } from '../format/record.js'
import type { Source } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Lineage, Schema } from '../schema/declaration.js'
import type { KeyState } from '../schema/key-state.js'
import { type Reading, readClaim } from '../schema/readings.js'
import { type StateCache, stateCacheOf } from '../schema/state-cache.js'

const NONE: readonly StoredRecord[] = []

export interface KeySpaceOptions {
  space: string
  schema: Schema
  ledger: Ledger
  /** Keeps these keys apart from those of every other scope of the space. */
  scope?: string | undefined
  /** Defaults for writes to them. */
  source?: Source | undefined
  session?: string | undefined
}

/** The keys of one scope of a ledger, as one schema reads them. It is all that a view or a draft needs of a replica. */
export class KeySpace<Options extends KeySpaceOptions = KeySpaceOptions> {
  readonly options: Options
  readonly schema: Schema
  readonly ledger: Ledger
  readonly scope: string
  /** Shared by all replicas that read one ledger with one schema and scope, so it is the key for what modules cache. */
  readonly stateCache: StateCache

  constructor(options: Options) {
    if (typeof options.schema?.declarationOf !== 'function')
      fail('invalid_schema', 'schema must come from defineSchema().')
    this.options = options
    this.schema = options.schema
    this.ledger = options.ledger
    this.scope = options.scope ?? ''
    this.stateCache = stateCacheOf(this.ledger, this.schema, this.scope)
  }

  /** Whether the record is a claim in this replica's scope. */
  owns(record: StoredRecord): boolean {
    return record.type === 'claim' && record.topic === this.scope
  }

  /** The keys that have claims, by today's names. */
  keys(): Iterable<string> {
    const stored = this.ledger.keys(this.scope).keys()
    return this.schema.lineageOf ? new Set(Array.from(stored, (name) => this.nameOf(name))) : stored
  }

  /** The keys that these records bear on. */
  keysOf(records: readonly StoredRecord[]): Set<string> {
    const keys = new Set<string>()
    for (const record of records) if (this.owns(record)) keys.add(this.nameOf(record.key))
    if (this.schema.lineageOf && records.some(({ type }) => type === 'erase'))
      for (const key of this.keys()) if (this.erasedIn(key).length) keys.add(key)
    return keys
  }

  /** As today's schema reads them. An earlier name of a key has none. */
  claims(key: string): readonly StoredRecord[] {
    const lineage = this.lineageOf(key)
    if (!lineage) return this.ledger.claims(this.scope, key)
    return (lineage.key === key && this.readingOf(lineage)?.claims) || NONE
  }

  /** Claims that are held still, though a member in them was erased. */
  erasedIn(key: string): Reading['erased'] {
    const lineage = this.lineageOf(key)
    const isCollection = /^(set|list)$/.test(lineage?.today.declaration.kind ?? '')
    return (lineage && isCollection && this.readingOf(lineage)?.erased) || []
  }

  /** One of the scope's stored claims, as today's schema reads it. */
  read(claim: StoredRecord): StoredRecord {
    const lineage = this.lineageOf(claim.key)
    return lineage ? readClaim(lineage, claim) : claim
  }

  /** Today's name of a key. */
  nameOf(key: string): string {
    return this.lineageOf(key)?.key ?? key
  }

  /** All that a key has been called. Its claims are stored under the first. */
  namesOf(key: string): readonly [string, ...string[]] {
    return this.lineageOf(key)?.names ?? [key]
  }

  /** The subject under each name, so that it is the same to every version of the app. */
  subjectsOf(kind: 'key' | 'derived', key: string): string[] {
    return this.namesOf(key).map((name) => subjects[kind](name, this.scope))
  }

  /** The subjects, with those of this scope's keys under each name. */
  underEveryName(about: readonly string[]): string[] {
    const widened = (['key', 'derived'] as const).flatMap((kind) => {
      const prefix = subjects[kind]('', this.scope)
      return about.flatMap((one) => (one.startsWith(prefix) ? this.subjectsOf(kind, one.slice(prefix.length)) : []))
    })
    return [...new Set([...about, ...widened])]
  }

  lineageOf(key: string): Lineage | undefined {
    return this.schema.lineageOf?.(String(key))
  }

  /** The key with all its claims, brought up to date at the cost of those that are new. */
  state(key: string, asOf: number, claims = this.claims(key)): KeyState | undefined {
    return this.stateCache.state(key, asOf, claims)
  }

  private readingOf(lineage: Lineage): Reading | undefined {
    return this.stateCache.reading(this.ledger, this.scope, lineage)
  }
}
