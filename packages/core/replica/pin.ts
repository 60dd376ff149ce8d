import { shareClass } from '../base/copies.js'
import { fail } from '../base/errors.js'
import type { Json } from '../base/json.js'
import { type Abridged, covers, positionOf, type Vector } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { formatVersion, type Version } from '../format/version.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Schema } from '../schema/declaration.js'
import { KeyState } from '../schema/key-state.js'
import { claimsIn, type Selection } from '../schema/state-cursor.js'
import { StateReader } from '../schema/state-reader.js'
import type { KeySpace } from './key-space.js'

/** A view pinned here is a point in the order of arrival, which costs nothing. One from elsewhere is a vector. */
export type Bound = Omit<Version, keyof Abridged> &
  ({ size: number; vector?: Vector } | { size?: undefined; vector: Vector })

/** The version's bound in this ledger, once that holds all of it. */
export function boundIn(ledger: Ledger, version: Version): Bound | undefined {
  const vector = ledger.expand(version)
  const { asOf, knownAt, tombstones } = version
  return vector && ledger.holds(vector) ? { vector, asOf, knownAt, tombstones } : undefined
}

/** The implementation of `View`, with the reads that modules need. */
export class Pin extends StateReader {
  readonly replica: KeySpace
  readonly schema: Schema
  readonly bound: Bound
  private own: Map<string, KeyState | undefined> | undefined
  private ownRevision = -1
  private floor: number | undefined
  private lost: { revision: number; count: number }

  constructor(replica: KeySpace, bound: Bound) {
    super()
    this.replica = replica
    this.schema = replica.schema
    this.bound = bound
    const { ledger } = replica
    const isCurrent = bound.size === ledger.size && bound.tombstones === ledger.tombstones
    this.lost = { revision: isCurrent ? ledger.revision : -1, count: 0 }
  }

  get ledger(): Ledger {
    return this.replica.ledger
  }

  get asOf(): number {
    return this.bound.asOf
  }

  get vector(): Vector {
    this.bound.vector ??= this.replica.ledger.vectorAt(this.bound.size)
    return this.bound.vector
  }

  get version(): string {
    return formatVersion({ ...this.bound, ...this.ledger.abridge(this.vector) })
  }

  get lostRecords(): number {
    const { ledger } = this
    const { revision } = ledger
    if (this.lost.revision !== revision) {
      const tombstones = ledger.tombstonesWithin(this.vector)
      // A refused erasure gives back what it took, so the tombstones may be fewer, or by chance as many.
      const refused = [...ledger.topics('refusal')].filter(
        ([commit, [refusal]]) => covers(this.vector, positionOf(commit)) && refusal && !covers(this.vector, refusal),
      )
      this.lost = { revision, count: Math.max(Math.abs(tombstones - this.bound.tombstones), refused.length) }
    }
    return this.lost.count
  }

  sees(record: StoredRecord): boolean {
    const { size, knownAt } = this.bound
    if (knownAt !== undefined && record.recordedAt > knownAt) return false
    return size === undefined ? covers(this.vector, record) : record.arrival < size
  }

  /** Whether the key has had no claim, and no erasure, that this view lacks. */
  isCurrentFor(key: string): boolean {
    const { ledger } = this.replica
    const markers = ledger.markers.isEmpty ? [] : ledger.erasuresAbout(this.replica.subjectsOf('key', key))
    return this.seesAll(this.replica.claims(key)) && markers.every((marker) => this.sees(marker))
  }

  keys(): Iterable<string> {
    return this.replica.keys()
  }

  /** In this replica's order of arrival. */
  claims(key: string): readonly StoredRecord[] {
    return this.visible(this.replica.claims(key))
  }

  /** Records other than claims, in this replica's order of arrival. */
  records(type: string, topic?: string): readonly StoredRecord[] {
    return this.visible(this.replica.ledger.records(type, topic))
  }

  state(key: string): KeyState | undefined {
    const { replica, asOf } = this
    const claims = replica.claims(key)
    if (this.seesAll(claims)) return replica.state(key, asOf, claims)
    if (!this.own || this.ownRevision !== replica.ledger.revision) {
      this.own = new Map()
      this.ownRevision = replica.ledger.revision
    }
    if (!this.own.has(key)) {
      const declaration = this.schema.declarationOf(key)
      this.own.set(key, declaration && new KeyState(declaration, this.visible(claims), asOf))
    }
    return this.own.get(key)
  }

  /** The key's claims that could count at any time. */
  timeless(key: string): KeyState | undefined {
    const state = this.state(key)
    return state?.span ? this.replica.stateCache.timeless(state) : state
  }

  /** Which of a list in order of arrival this view sees, at a cost that follows what arrived after the view. */
  select(claims: readonly StoredRecord[]): Selection {
    const { size, knownAt } = this.bound
    // The view sees all that arrived before this.
    this.floor ??= knownAt === undefined ? (size ?? this.replica.ledger.sizeWithin(this.vector)) : 0
    let count = claims.length
    while (count && (claims[count - 1] as StoredRecord).arrival >= this.floor) count--
    return { claims, count, rest: claims.slice(count).filter((claim) => this.sees(claim)) }
  }

  seesAll(records: readonly StoredRecord[]): boolean {
    const { size, knownAt } = this.bound
    if (size !== undefined && knownAt === undefined) return (records[records.length - 1]?.arrival ?? -1) < size
    const { count, rest } = this.select(records)
    return count + rest.length === records.length
  }

  /** Most facts are one plain value, which needs no state. An object gets one, to remember that it fits its type. */
  protected override valueAt(key: string): Json | undefined {
    const claims = this.replica.claims(key)
    const claim = claims.length === 1 ? claims[0] : undefined
    if (claim && typeof claim.fields.v !== 'object' && !claim.fields.rep && !claim.hasWindow && this.sees(claim)) {
      const declaration = this.schema.declarationOf(key)
      if (declaration?.rule.sole) return declaration.rule.sole(claim, declaration)
    }
    return super.valueAt(key)
  }

  private visible(records: readonly StoredRecord[]): readonly StoredRecord[] {
    return this.seesAll(records) ? records : claimsIn(this.select(records))
  }
}

shareClass(Pin, 'view')

export function pinOf(view: { readonly version: string }): Pin {
  return view instanceof Pin
    ? view
    : fail('invalid_argument', 'Expected a view: pass memory.pin() or await memory.at(version).')
}

/** When a validity window of a matching key next opens or closes, so that its value changes with time alone. */
export function nextEdge(view: Pin, matches: (key: string) => boolean): number {
  const { replica } = view
  let edge = Number.POSITIVE_INFINITY
  for (const name of replica.ledger.keysWithWindows(replica.scope)) {
    const key = replica.nameOf(name)
    if (matches(key)) edge = Math.min(edge, view.state(key)?.span?.to ?? edge)
  }
  return edge
}

/** Whether the view sees all that its ledger holds. */
export const isPresent = ({ bound, ledger }: Pin): boolean => bound.size === ledger.size && bound.knownAt === undefined
