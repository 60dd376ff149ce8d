import { fail } from '../base/errors.js'
import type { StoredRecord } from '../format/record.js'
import type { Source } from '../format/record-format.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Schema } from '../schema/declaration.js'
import type { KeyState } from '../schema/key-state.js'
import { type StateCache, stateCacheOf } from '../schema/state-cache.js'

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

  claims(key: string): readonly StoredRecord[] {
    return this.ledger.claims(this.scope, key)
  }

  /** The key with all its claims, brought up to date at the cost of those that are new. */
  state(key: string, asOf: number, claims = this.claims(key)): KeyState | undefined {
    return this.stateCache.state(key, asOf, claims)
  }
}
