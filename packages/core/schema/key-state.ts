import { pushTo } from '../base/groups.js'
import { type Json, sameJson } from '../base/json.js'
import { compareRecorded, type StoredRecord } from '../format/record.js'
import { CROWDED, dropHeads, firstIndexOf } from './cells.js'
import type { Declaration } from './declaration.js'
import { fitsClaim, readsOp } from './values.js'

/** In place of `asOf`: every claim counts, but one with a window replaces nothing, as it does not always hold. */
export const ANY_TIME = Number.NaN

const NONE: readonly StoredRecord[] = []
const UNKNOWN = Symbol('unknown')

/** Of claims that count once, the one that counts: the most trusted, then the first. */
const precedes = (a: StoredRecord, b: StoredRecord) => (b.rank - a.rank || compareRecorded(a, b)) < 0

/** Returns what puts one entry of a map back as it is now. */
function entryRestorer<Value>(map: Map<string, Value> | undefined, name: string): () => void {
  const value = map?.get(name)
  return () => (value === undefined ? map?.delete(name) : map?.set(name, value))
}

/**
 * The unreplaced claims (heads) of one key at one time. A set has a cell of heads for each member; any
 * other key has one cell. Claims can be added in any order, each at the cost of its own cell.
 */
export class KeyState {
  readonly declaration: Declaration
  /** All claims on the key, of which the first `count` are taken in. */
  readonly claims: readonly StoredRecord[]
  readonly asOf: number
  heads: StoredRecord[] = []
  members: Map<string, StoredRecord[]> | undefined = undefined
  /** The times between which no window opens or closes. Unset while no claim has one. */
  span: { from: number; to: number } | undefined = undefined

  private count = 0
  private cached: Json | undefined | typeof UNKNOWN = UNKNOWN
  private guessed: boolean | undefined = undefined
  /** Claims that were replaced before they arrived, with the highest rank that did so. */
  private replacedEarly: Map<string, number> | undefined = undefined
  private once: Map<string, StoredRecord> | undefined = undefined
  /** All members but those that were found to have no `add` left. Unset until there is such a one. */
  private unsifted: Set<string> | undefined = undefined
  /** Of crowded cells, by member. */
  private winners: Map<string, StoredRecord | undefined> | undefined = undefined
  /** From a repeated claim to those that count in its place. */
  private aliases: Map<string, string[]> | undefined = undefined

  constructor(declaration: Declaration, claims: readonly StoredRecord[], asOf: number) {
    this.declaration = declaration
    this.claims = claims
    this.asOf = asOf
    for (const claim of claims) this.noteToken(claim)
    if (this.once) this.findRepeats()
    for (const claim of claims) this.take(claim)
  }

  get isBehind(): boolean {
    return this.count < this.claims.length
  }

  /** Takes in claims appended since. False if a new state is needed instead. */
  catchUp(claims: readonly StoredRecord[], asOf: number): boolean {
    if (claims !== this.claims) return false
    while (this.isBehind) {
      const claim = claims[this.count] as StoredRecord
      if (this.firstTry(claim)) return false
      this.noteToken(claim)
      this.take(claim)
    }
    return !this.span || Number.isNaN(asOf) || (this.span.from <= asOf && asOf < this.span.to)
  }

  /** Call it just before one claim, which is no repeat, is taken in. What it returns puts the state back. */
  checkpoint(claim: StoredRecord): () => void {
    const { count, heads, members, once, replacedEarly, cached, guessed } = this
    const span = this.span && { ...this.span }
    const cell = claim.member ? members?.get(claim.member) : heads
    const start = cell && claim.replaces.length ? firstIndexOf(cell, this.targetsOf(claim)) : (cell?.length ?? 0)
    const tail = cell?.slice(start) ?? NONE
    const restores = [
      entryRestorer(members, claim.member),
      entryRestorer(once, claim.fields.once ?? ''),
      ...this.targetsOf(claim).map((id) => entryRestorer(replacedEarly, claim.member + id)),
    ]
    // A list's value is as long as the list, so one for each checkpoint would be too much to hold.
    const value = typeof cached === 'object' ? UNKNOWN : cached
    return () => {
      for (const restore of restores) restore()
      if (cell) cell.length = start
      for (const head of tail) cell?.push(head)
      if (claim.member) this.unsifted?.add(claim.member)
      Object.assign(this, {
        count,
        heads,
        members,
        once,
        replacedEarly,
        span,
        guessed,
        cached: value,
        winners: undefined,
      })
    }
  }

  cell(member: string): readonly StoredRecord[] {
    return member ? (this.members?.get(member) ?? NONE) : this.heads
  }

  /** The head that counts in a cell, where heads compete. */
  winner(member: string): StoredRecord | undefined {
    const best = this.best(member)
    const { declaration, heads } = this
    if (member || !best || heads.length < 2 || fitsClaim(declaration, best)) return best
    // A value that this version cannot read hides what was said before it, but must not keep the key empty for good.
    const later = heads.filter((head) => head.saidAt >= best.saidAt && fitsClaim(declaration, head))
    return new KeyState(declaration, later, this.asOf).best('') ?? best
  }

  /** The same, whether or not this version can read it. */
  best(member: string): StoredRecord | undefined {
    if (this.winners?.has(member)) return this.winners.get(member)
    const cell = this.cell(member)
    const winner = this.declaration.rule.winner?.(cell, this)
    if (cell.length > CROWDED) this.winners = (this.winners ?? new Map()).set(member, winner)
    return winner
  }

  /** A set's members that have an unreplaced `add`, in no set order. A removed member costs only the first call after. */
  addedMembers(): string[] {
    const members = [...(this.unsifted ?? this.members?.keys() ?? [])]
    const added = members.filter((member) => this.cell(member).some(({ op }) => op === 'add'))
    if (added.length < members.length) this.unsifted = new Set(added)
    return added
  }

  /** A claim of the commit that counts for this one's idempotency key, unless that is its own commit. */
  firstTry(claim: StoredRecord): StoredRecord | undefined {
    const first = claim.fields.once ? this.once?.get(claim.fields.once) : undefined
    return first?.commit === claim.commit ? undefined : first
  }

  /** The ids that a reference to a claim stands for: its own, unless it repeats others. */
  resolve(id: string): readonly string[] {
    return this.aliases?.get(id) ?? [id]
  }

  get standing(): StoredRecord[] {
    return this.declaration.rule.standing(this)
  }

  /** Frozen, and the same object until a claim arrives. Undefined when no claim stands. */
  get value(): Json | undefined {
    if (this.cached === UNKNOWN) {
      const { standing } = this
      this.cached = standing.length ? this.declaration.rule.value(standing) : undefined
    }
    return this.cached
  }

  /** Whether a standing claim is inferred. A counter can tell without going over its increments. */
  get hasGuess(): boolean {
    this.guessed ??= this.standing.some((claim) => claim.source === 'inferred')
    return this.guessed
  }

  private noteToken(claim: StoredRecord): void {
    const token = claim.fields.once
    if (!token) return
    this.once ??= new Map()
    const rival = this.once.get(token)
    if (!rival || precedes(claim, rival)) this.once.set(token, claim)
  }

  private findRepeats(): void {
    const repeats = this.claims.filter((claim) => this.firstTry(claim))
    if (!repeats.length) return
    const commits = new Map<string, StoredRecord[]>()
    for (const claim of this.claims) if (claim.fields.once) pushTo(commits, claim.commit, claim)
    this.aliases = new Map()
    for (const repeat of repeats) {
      const twins = (commits.get(this.firstTry(repeat)?.commit ?? '') ?? []).filter(
        (twin) => twin.fields.once === repeat.fields.once && twin.rank === repeat.rank,
      )
      const equal = twins.filter((twin) => sameJson(twin.value, repeat.value))
      // One line of a text never stands for another.
      const counted = equal.length || this.declaration.rule.rewrite ? equal : twins
      this.aliases.set(
        repeat.id,
        counted.map((twin) => twin.id),
      )
    }
  }

  private take(claim: StoredRecord): void {
    this.count++
    const { rule } = this.declaration
    // Where heads can conflict, or a set was a fact, the winner depends on more than the cell.
    if (rule.conflict || (rule.reads && !claim.member)) this.winners = undefined
    if (!readsOp(rule, claim.op) || this.aliases?.has(claim.id) || !this.isInForce(claim)) return
    const { member } = claim
    let cell = member ? (this.members?.get(member) ?? []) : this.heads
    const replacing = claim.replaces.length > 0 && !(claim.hasWindow && Number.isNaN(this.asOf))
    if (replacing) this.replace(cell, claim, member)
    const isReplaced = (this.replacedEarly?.get(member + claim.id) ?? -1) >= (rule.ranked ? claim.rank : 0)
    // A literal has no spare capacity, and most cells never hold a second claim.
    if (!isReplaced && cell.length) cell.push(claim)
    else if (!isReplaced) cell = [claim]
    if (member) {
      this.members ??= new Map()
      this.members.set(member, cell)
      this.unsifted?.add(member)
    } else this.heads = cell
    const winner = this.winners?.get(member)
    if (!winner || isReplaced || this.targetsOf(claim).includes(winner.id)) this.winners?.delete(member)
    else this.winners?.set(member, rule.winner?.([winner, claim], this))

    const { cached, guessed } = this
    const onlyAdds = !replacing && !isReplaced
    const extended = onlyAdds && cached !== UNKNOWN && cached !== undefined ? rule.extend?.(cached, claim) : undefined
    this.cached = extended ?? UNKNOWN
    this.guessed = onlyAdds && guessed !== undefined ? rule.extendGuess?.(guessed, claim) : undefined
  }

  private targetsOf(claim: StoredRecord): readonly string[] {
    return this.aliases ? claim.replaces.flatMap((id) => this.resolve(id)) : claim.replaces
  }

  private replace(cell: StoredRecord[], claim: StoredRecord, member: string): void {
    const { ranked } = this.declaration.rule
    const targets = new Set(this.targetsOf(claim))
    // The rank is checked here too, so that a forged list cannot remove a statement.
    dropHeads(
      cell,
      firstIndexOf(cell, targets),
      (head) => targets.delete(head.id) && !(ranked && head.rank > claim.rank),
    )
    for (const id of targets) {
      this.replacedEarly ??= new Map()
      this.replacedEarly.set(member + id, Math.max(claim.rank, this.replacedEarly.get(member + id) ?? 0))
    }
  }

  private isInForce(claim: StoredRecord): boolean {
    if (!claim.hasWindow) return true
    this.span ??= { from: Number.NEGATIVE_INFINITY, to: Number.POSITIVE_INFINITY }
    for (const edge of [claim.validFrom, claim.validTo]) {
      if (edge <= this.asOf) this.span.from = Math.max(this.span.from, edge)
      else this.span.to = Math.min(this.span.to, edge)
    }
    return !(this.asOf < claim.validFrom || this.asOf >= claim.validTo)
  }
}
