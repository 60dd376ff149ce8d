// The stored claims of a key that has a lineage, as today's schema reads them. Everything above sees only these.

import { type Json, sameJson } from '../base/json.js'
import { positionOf } from '../format/ids.js'
import { StoredRecord } from '../format/record.js'
import type { Fields } from '../format/record-format.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Lineage } from './declaration.js'
import { formsOf, holdsValue, subjectsOfForms } from './lineage.js'

type Claims = readonly StoredRecord[]

/** A stored claim under today's name, with today's value. It has no value if it cannot be read. */
export class ReadClaim extends StoredRecord {
  readonly stored: StoredRecord
  /** It stands for what the stored claim does to one more member of a set, and has that claim's id. */
  readonly isPart: boolean

  constructor(stored: StoredRecord, changes: Partial<Fields>, isPart = false) {
    super(stored.writer, stored.clock, stored.fields)
    const partless = isPart && { once: undefined, rep: undefined, kept: undefined }
    Object.assign(this, stored, { fields: { ...stored.fields, ...partless, ...changes } })
    this.stored = stored
    this.isPart = isPart
  }

  override get evidence() {
    return this.stored.evidence
  }

  override get member(): string {
    const { member, fields } = this.stored
    return this.value === undefined && member ? `?${JSON.stringify(formsOf(fields))}` : super.member
  }
}

export const storedOf = (claim: StoredRecord): StoredRecord => (claim instanceof ReadClaim ? claim.stored : claim)
export const isWhole = (claim: StoredRecord): boolean => !(claim instanceof ReadClaim && claim.isPart)

export function readClaim(lineage: Lineage, claim: StoredRecord): ReadClaim {
  const stored = storedOf(claim)
  return new ReadClaim(stored, {
    k: lineage.key,
    v: holdsValue(stored.op) ? lineage.read(stored.fields) : stored.value,
  })
}

/** The members that a claim brings into a set or a list. */
export function membersOf({ op, value }: StoredRecord, { today }: Lineage) {
  if (op === 'set') return today.declaration.kind === 'set' && Array.isArray(value) ? value : []
  return (op === 'add' || op === 'append') && value !== undefined ? [value] : []
}

/** The claims under all of a key's names. Like the ledger's own lists, `claims` only grows. */
export class Reading {
  readonly claims: StoredRecord[] = []
  /**
   * Claims from before the erasure of a member, which hold it in a form that the eraser could not name. They are read
   * without that member, and a server that has the schema removes them.
   */
  readonly erased: ReadClaim[] = []
  private readonly lists: readonly Claims[]
  private readonly counts: number[] = []
  /** The claims whose members are stored in another form, which a marker may miss. */
  private readonly converted: ReadClaim[] = []
  private markers: Claims | undefined
  private markerCount = 0
  private erasedCount = 0
  /** A set's additions by id, and `undefined` under an id that was named before it arrived. */
  private readonly additions = new Map<string, ReadClaim | undefined>()

  constructor(lists: readonly Claims[]) {
    this.lists = lists
  }

  /** Takes in the claims that have arrived since. False if a new reading is needed instead. */
  catchUp(lists: readonly Claims[], ledger: Ledger, lineage: Lineage): boolean {
    const { kind } = lineage.today.declaration
    if (lists.some((list, index) => list !== this.lists[index])) return false
    const markers = ledger.records('erase')
    if (markers !== this.markers || markers.length > this.markerCount) {
      const erased = this.converted.map((claim) => erasedOf(claim, ledger, lineage).length)
      const isSame = this.converted.every((claim, at) => !erased[at] === !this.erased.includes(claim))
      if (!isSame || erased.reduce((sum, count) => sum + count, 0) !== this.erasedCount) return false
      this.markers = markers
      this.markerCount = markers.length
    }
    const arrived = lists.flatMap((list, index) => list.slice(this.counts[index])).sort((a, b) => a.arrival - b.arrival)
    // These change members other than their own, which whoever follows the list would miss.
    const reachesBack = ({ id, op }: StoredRecord) => this.additions.has(id) || op === 'set' || op === 'retract'
    if (kind === 'set' && this.counts.length && arrived.some(reachesBack)) return false
    this.counts.splice(0, lists.length, ...lists.map(({ length }) => length))

    const read = arrived.map((claim) => readClaim(lineage, claim))
    const { generation } = lineage.today
    for (const claim of read) if (claim.op === 'add') this.additions.set(claim.id, claim)
    for (const claim of read) {
      const { op, value, stored } = claim
      const members = membersOf(claim, lineage)
      const isAsStored =
        op !== 'set' && stored.key === lineage.names[0] && sameJson(value, formsOf(stored.fields)[generation])
      if (members.length && !isAsStored) this.converted.push(claim)
      const erased = markers.length && !isAsStored ? erasedOf(claim, ledger, lineage) : []
      if (erased.length) this.erased.push(claim)
      this.erasedCount += erased.length
      if (erased.length && op !== 'set') continue
      const left = members.filter((member) => !erased.includes(member))
      this.claims.push(erased.length ? new ReadClaim(stored, { k: claim.key, v: left }) : claim)
      if (op === 'set') for (const v of left) this.addPart(claim, { op: 'add', v })
      // To an earlier version, members may be the same that are not so today. A default may differ at each reading.
      for (const id of claim.member ? claim.replaces : []) {
        const target = this.additions.get(id)
        this.additions.set(id, target)
        if (target?.value !== undefined && target.member !== claim.member)
          this.addPart(claim, { op: 'remove', v: target.value, rep: [id] })
      }
    }
    return true
  }

  private addPart({ stored, key }: ReadClaim, changes: Partial<Fields>): void {
    this.claims.push(new ReadClaim(stored, { k: key, ...changes }, true))
  }
}

/** By its writer's clock, as far as the server's measurement allows. */
const timeOf = ({ recordedAt, offset }: StoredRecord) => recordedAt + Math.min(Math.max(0, offset.low), offset.high)

/** A claim does not name a marker that misses it, so what it replaces, or else the time, must tell which came first. */
const cameBefore = (claim: StoredRecord, marker: StoredRecord) =>
  timeOf(claim) < timeOf(marker) &&
  !claim.replaces.map(positionOf).some(({ writer, clock }) => writer === marker.writer && clock > marker.clock)

function erasedOf(claim: ReadClaim, { markers }: Ledger, lineage: Lineage): Json[] {
  const misses = (marker: StoredRecord) =>
    cameBefore(claim.stored, marker) && !markers.matching(claim.stored).includes(marker)
  return membersOf(claim, lineage).filter((member) =>
    markers.naming(subjectsOfForms(lineage.names[0], { [lineage.today.generation]: member }, claim.topic)).some(misses),
  )
}
