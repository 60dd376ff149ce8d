import { fail, quote } from '../base/errors.js'
import { canonical, canonicalJson, type Json, sameJson } from '../base/json.js'
import { checkName, frontierOf, randomText } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { type Fields, RECORD_FORMAT, type SystemValues } from '../format/record-format.js'
import { markerFor } from '../ledger/erase-markers.js'
import { reachOf } from '../ledger/erase-reach.js'
import type { Declaration, Forms, Lineage, Rewriter, Schema } from '../schema/declaration.js'
import { ANY_TIME, type KeyState } from '../schema/key-state.js'
import { formsOf, holdsValue, toStore } from '../schema/lineage.js'
import { storedOf } from '../schema/readings.js'
import type { Selection } from '../schema/state-cursor.js'
import { StateReader } from '../schema/state-reader.js'
import { checkValue, memberFrom } from '../schema/values.js'
import { Pin } from './pin.js'
import { addProvenance, mergeOptions, type RecordOptions, withinCommit } from './provenance.js'
import type { Staging } from './staging.js'
import type { WriteOptions } from './types.js'

export type CommitOptions = WriteOptions & RecordOptions

/** One claim to write. Left out, `replaces` is worked out from what the writer read. */
export interface ClaimPlan {
  op: string
  value?: Json | undefined
  replaces?: readonly string[] | undefined
  /** Replace what was read even if it was said later. */
  force?: boolean | undefined
  /** The value as each version of the app is to read it. Left out, it is worked out from the key's `was`. */
  forms?: Forms | undefined
  /** The claim whose value this one repeats, in the very forms that it has. */
  like?: StoredRecord | undefined
}

// These keep a retraction of a long history, and the erasure of a long thread, within the size of a record.
export const TAGS_PER_MARKER = 10_000
const WRITERS_PER_MARKER = 10_000
const IDS_PER_RETRACTION = 20_000
/** The writers that came last. What the others wrote is told from a later erasure by its time. */
const WRITERS_OF_ELISIONS = 100
/** Placing a line of a text costs about as much as looking at this many claims. */
const STEPS_PER_LINE = 10

const NONE: readonly StoredRecord[] = []
const idsOf = (claims: readonly StoredRecord[]) => claims.map((claim) => claim.id)

function checkOp({ rule, kind }: Declaration, key: string, op: string): void {
  if (!rule.ops.includes(op)) fail('wrong_kind', `${quote(key)} is a ${kind}, which has no ${op}().`)
}

/** The implementation of `Transaction`: it turns writes into staged records. */
export class Draft extends StateReader {
  readonly schema: Schema
  readonly basis: Pin
  readonly staging: Staging
  /** Every key written to, also where the write was needless and staged nothing. */
  readonly writtenKeys: string[] = []
  private readonly options: CommitOptions
  /** Counters' totals so far, to refuse an overflow. */
  private sums: Map<string, number> | undefined
  /** Of each key's claims, those that the basis sees, and those followed by the staged ones. */
  private selections: Map<string, { read: Selection; withStaged: StoredRecord[] }> | undefined

  constructor(basis: Pin, staging: Staging, options: CommitOptions) {
    super()
    this.schema = basis.schema
    this.basis = basis
    this.staging = staging
    this.options = options
  }

  /** A view of all that the ledger holds, which may be more than the writer read. */
  get present(): Pin {
    const { size, tombstones } = this.basis.ledger
    return new Pin(this.basis.replica, { size, tombstones, asOf: this.staging.now, knownAt: undefined })
  }

  private get staged(): ReadonlyMap<string, readonly StoredRecord[]> {
    return this.staging.claimsIn(this.basis.replica.scope)
  }

  keys(): Iterable<string> {
    return new Set([...this.basis.keys(), ...this.staged.keys()])
  }

  state(key: string): KeyState | undefined {
    return this.staged.has(key) ? this.stateStaged(key, this.basis.asOf) : this.stateRead(key)
  }

  protected override valueAt(key: string): Json | undefined {
    return this.staging.rewriterOf(this.basis.replica.scope, key)?.value() ?? super.valueAt(key)
  }

  set(key: string, input: unknown, options?: RecordOptions, force = false): void {
    const declaration = this.declared(key)
    const { rule, kind } = declaration
    const op = kind === 'max' || kind === 'min' ? kind : 'set'
    if (!rule.rewrite) checkOp(declaration, key, op)
    else if ([this.options, options].some((given) => (given?.validFrom ?? given?.validTo) !== undefined)) {
      fail('invalid_argument', `${quote(key)} is a ${kind}, which takes no validFrom or validTo.`)
    }
    this.writtenKeys.push(key)
    const value = checkValue(declaration, key, input)
    if (op !== 'set' && typeof value !== 'number')
      fail('invalid_value', `${quote(key)} is a ${kind}, and takes a number.`)
    if (!rule.rewrite) return void this.claim(key, { op, value, force }, options, declaration)
    const { scope } = this.basis.replica
    let rewriter = this.staging.rewriterOf(scope, key)
    if (!rewriter) {
      const heads = this.heads(key, '')
      if (this.staging.touches(scope, key, '')) this.staging.spend(key, STEPS_PER_LINE * heads.length)
      rewriter = rule.rewrite(heads)
    }
    const plans = rewriter.plan(value, force)
    const claims = plans.flatMap((plan) => this.claim(key, plan, options) ?? [])
    if (!claims.length || claims.length === plans.length) this.staging.keepRewriter(scope, key, rewriter, claims)
  }

  resolve(key: string, value: unknown, options?: RecordOptions): void {
    if (value === undefined) this.retract(key, options, true)
    else this.set(key, value, options, true)
  }

  retract(key: string, options?: RecordOptions, force = false): void {
    const declaration = this.declared(key)
    if (declaration.rule.ops.includes('retract')) {
      this.claim(key, { op: 'retract', force }, options)
      return
    }
    const state = this.state(key)
    // A member with a window may not be in the set just now.
    const members = state?.span ? this.addsAtAnyTime(key) : (state?.standing ?? NONE)
    for (const { value } of members) this.claim(key, { op: 'remove', value, force }, options)
  }

  /** One claim for each member that is in a set at some time. */
  private addsAtAnyTime(key: string): StoredRecord[] {
    const state = this.stateStaged(key, ANY_TIME)
    return state?.addedMembers().flatMap((member) => state.cell(member)[0] ?? []) ?? []
  }

  add(key: string, member: unknown, options?: RecordOptions): void {
    this.write(key, 'add', member, options)
  }

  remove(key: string, member: unknown, options?: RecordOptions): void {
    const isHeld = (one: Json) => this.state(key)?.cell(canonicalJson(one)).length
    this.claim(key, { op: 'remove', value: memberFrom(this.declared(key, 'remove'), key, member, isHeld) }, options)
  }

  append(key: string, entry: unknown, options?: RecordOptions): void {
    this.write(key, 'append', entry, options)
  }

  increment(key: string, by = 1, options?: RecordOptions): void {
    this.declared(key, 'increment')
    const sum = this.sums?.get(key) ?? Number(this.stateRead(key)?.value ?? 0)
    if (!Number.isSafeInteger(by) || !Number.isSafeInteger(sum + by)) {
      fail('invalid_value', `Cannot add ${quote(String(by))} to ${quote(key)}: a counter holds safe integers only.`)
    }
    this.write(key, 'increment', by, options)
    this.sums ??= new Map()
    this.sums.set(key, sum + by)
  }

  /** Stages a record that is not a claim. Of the commit's options it takes those that say who wrote it, and when. */
  record(type: string, value: unknown, options: RecordOptions & { topic?: string | undefined } = {}): StoredRecord {
    const { source, saidAt, session, step } = this.options
    const topic = options.topic === undefined ? undefined : checkName(options.topic, `The topic of a ${type}`)
    const fields = { f: RECORD_FORMAT, t: type, topic, v: canonical(value, `The ${type}`), at: this.staging.now }
    return this.staging.push(this.drafted(fields, mergeOptions({ source, saidAt, session, step }, options)))
  }

  /** Stages a marker that erases the subjects, and what derives from them. Records staged after it in this commit have seen it. */
  erase(
    subjects: readonly string[],
    restFor?: (salt: string) => SystemValues['erase']['rest'],
    options?: RecordOptions,
  ): void {
    if (!Array.isArray(subjects)) fail('invalid_argument', 'An erasure is a commit of its own: call memory.erase(key).')
    const { ledger } = this.basis
    const { writer } = this.staging
    const { subjects: all, records } = reachOf(ledger, subjects)
    const own = this.staging.draft({ f: RECORD_FORMAT, t: 'erase' }).writer
    // What is elided was said before the erasure too, whatever its writer's clock says.
    const writers = ledger.elided ? ledger.lastWriters(WRITERS_OF_ELISIONS) : []
    const known = [...records, ...writers.map((writer) => ({ writer, clock: ledger.clockOf(writer) - 1 }))]
    const seen = frontierOf(known.filter((record) => record.writer !== own)).slice(-WRITERS_PER_MARKER)
    for (let start = 0; start < all.length; start += TAGS_PER_MARKER) {
      const marker = markerFor(all.slice(start, start + TAGS_PER_MARKER), randomText(writer.random))
      const rest = start ? undefined : restFor?.(marker.salt)
      this.record('erase', { ...marker, ...(seen.length > 0 && { seen }), ...(rest && { rest }) }, options)
    }
  }

  /** Stages one claim whose value is already checked, unless it repeats an earlier one. */
  claim(
    key: string,
    plan: ClaimPlan,
    given?: RecordOptions,
    { rule } = this.declared(key, plan.op),
  ): StoredRecord | undefined {
    const { staging, basis } = this
    const options = given ? withinCommit(this.options, given) : this.options
    if (!(options.source ?? basis.replica.options.source)) {
      fail(
        'missing_source',
        `The write to ${quote(key)} has no source. Give "stated", "observed" or "inferred", here or to openMemory.`,
      )
    }
    this.writtenKeys.push(key)
    const topic = basis.replica.scope || undefined
    const claim = this.drafted(
      { f: RECORD_FORMAT, t: 'claim', topic, k: key, op: plan.op, v: plan.value, at: staging.now },
      options,
    )
    const { fields } = claim
    const earlier = this.repeatedBy(claim)
    if (earlier) {
      staging.repeats ??= earlier.commit
      return undefined
    }
    if (this.options.basedOn) {
      fields.readAt = basis.asOf
      if (!basis.isCurrentFor(key)) fields.stale = true
    }
    let replaces = plan.replaces ?? []
    const heads = !plan.replaces && (rule.winner || plan.op === 'retract') ? this.heads(key, claim.member) : NONE
    let rewriter: Rewriter | undefined
    if (heads.length) {
      const { replaced, kept } = staging.split(claim, heads, rule, plan.force)
      // A retraction that takes no line leaves a text as it was.
      if (rule.rewrite && !claim.hasWindow && replaced.every(({ op, value }) => op === 'retract' && !value))
        rewriter = staging.rewriterOf(claim.topic, key)
      replaces = idsOf(replaced)
      if (kept.length && rule.winner) fields.kept = idsOf(kept)
      else if (kept.length) staging.noteOutranked(key)
    }
    if (replaces.length) fields.rep = replaces.slice(0, IDS_PER_RETRACTION)
    if (rule.winner && (staging.now < claim.validFrom || claim.validTo <= staging.now)) {
      // The receipt says whether it lost, which takes a state of the key at the claim's own time.
      if (fields.kept || fields.stale || plan.replaces || rule.conflict || this.firstTryOf(claim))
        staging.spend(key, basis.replica.claims(key).length + (this.staged.get(key)?.length ?? 0))
      else staging.unrivalled = (staging.unrivalled ?? new Set<string>()).add(claim.id)
    }
    const lineage = basis.replica.lineageOf(key)
    if (lineage || plan.like?.fields.as) this.stageConverted(lineage, claim, plan, heads, given)
    else staging.push(claim)
    if (rewriter) staging.keepRewriter(claim.topic, key, rewriter, [])
    if (replaces.length > IDS_PER_RETRACTION)
      this.claim(key, { ...plan, replaces: replaces.slice(IDS_PER_RETRACTION) }, given)
    return claim
  }

  /** The claims of a cell that the writer has read and that could still count, at any time. */
  heads(key: string, member: string): readonly StoredRecord[] {
    const { basis, staging } = this
    return staging.heads(basis.replica.scope, key, member, () => {
      const state = this.stateIfBehind(key, ANY_TIME) ?? basis.timeless(key)
      return state?.cell(member) ?? NONE
    })
  }

  /** The key as the writer read it, without this commit's writes. */
  private stateRead(key: string): KeyState | undefined {
    return this.stateIfBehind(key, this.basis.asOf) ?? this.basis.state(key)
  }

  /** Undefined unless the key has claims that the writer had not read. */
  private stateIfBehind(key: string, asOf: number): KeyState | undefined {
    const { bound, replica } = this.basis
    if (bound.size === replica.ledger.size && bound.knownAt === undefined) return undefined
    const { read } = this.selectionsOf(key)
    return read.count + read.rest.length < read.claims.length ? replica.stateCache.selected(key, asOf, read) : undefined
  }

  private stateStaged(key: string, asOf: number): KeyState | undefined {
    const { read, withStaged } = this.selectionsOf(key)
    for (const claim of this.staged.get(key)?.slice(withStaged.length - read.rest.length) ?? NONE)
      withStaged.push(claim)
    return this.basis.replica.stateCache.selected(key, asOf, { ...read, rest: withStaged })
  }

  private selectionsOf(key: string) {
    const claims = this.basis.replica.claims(key)
    const known = this.selections?.get(key)
    if (known?.read.claims === claims) return known
    const read = this.basis.select(claims)
    const made = { read, withStaged: [...read.rest] }
    this.selections ??= new Map()
    this.selections.set(key, made)
    return made
  }

  /** Stages the claim as every version of the app is to find it. */
  private stageConverted(
    lineage: Lineage | undefined,
    claim: StoredRecord,
    plan: ClaimPlan,
    heads: readonly StoredRecord[],
    given?: RecordOptions,
  ): void {
    const { op, value, like } = plan
    const [name] = lineage?.names ?? [claim.key]
    const original = like && storedOf(like)
    const held = plan.forms ?? (original?.key === name && original.op === like?.op && formsOf(original.fields))
    const convert = op === 'remove' ? 'formsIfAny' : 'forms'
    const forms = held || (lineage && holdsValue(op) && value !== undefined ? lineage[convert](value) : { 0: value })
    this.staging.push(this.staging.draft(toStore(claim.fields, name, forms)), claim)
    // To an earlier version, a removed member may be several, or one that `down` does not give.
    for (const head of op === 'remove' && !held ? [...heads] : NONE) {
      const stored = storedOf(head)
      const theirs = { ...forms, ...(canonical(formsOf(stored.fields)) as Forms) }
      const isRemoved = stored !== head && stored.op === 'add' && claim.replaces.includes(head.id)
      if (isRemoved && !sameJson(theirs as Json, forms as Json))
        this.claim(claim.key, { ...plan, replaces: [head.id], forms: theirs }, given)
    }
  }

  private drafted(fields: Fields, options: RecordOptions): StoredRecord {
    const { replica } = this.basis
    const { about } = addProvenance(fields, options, replica.options)
    if (about && this.schema.lineageOf) fields.about = replica.underEveryName(about)
    return this.staging.draft(fields)
  }

  private write(key: string, op: string, input: unknown, options: RecordOptions | undefined): void {
    this.claim(key, { op, value: checkValue(this.declared(key, op), key, input) }, options)
  }

  private declared(key: string, op?: string): Declaration {
    const declaration = this.schema.declarationOf(checkName(key, 'A key'))
    if (!declaration) {
      const name = this.basis.replica.nameOf(key)
      const advice = name === key ? 'Declare it, or a pattern such as "*".' : `It is now ${quote(name)}.`
      fail('unknown_key', `The schema does not declare ${quote(key)}. ${advice}`)
    }
    if (op) checkOp(declaration, key, op)
    return declaration
  }

  private firstTryOf(claim: StoredRecord): StoredRecord | undefined {
    return claim.fields.once ? this.basis.replica.state(claim.key, this.staging.now)?.firstTry(claim) : undefined
  }

  /** The claim that makes this one needless: a first try, or the winner that a guess only echoes. */
  private repeatedBy(claim: StoredRecord): StoredRecord | undefined {
    const { key, fields, member } = claim
    if (!fields.once && claim.rank > 0) return undefined
    const state = this.basis.replica.state(key, this.staging.now)
    const first = this.firstTryOf(claim)
    if (first && first.rank >= claim.rank) return first
    // A guess with an idempotency key is recorded, or its retry could undo a later write.
    if (!state || state.span || claim.hasWindow || fields.once || this.staging.touches(claim.topic, key, member))
      return undefined
    const { rule } = state.declaration
    const winner = state.winner(member)
    if (!winner || winner.op !== claim.op || !sameJson(winner.value, claim.value) || rule.conflict?.(state))
      return undefined
    const isNews = claim.confidence > winner.confidence || (fields.said ?? winner.saidAt) > winner.saidAt
    return !isNews || (rule.ranked && winner.rank > 0) ? winner : undefined
  }
}
