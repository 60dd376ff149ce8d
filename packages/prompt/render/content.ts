import { type Json, KeyState, type Pin, type StoredRecord } from '../../core/index.js'
import { disputeOf } from './conflict.js'
import { inertJson } from './escape.js'
import type { CountTokens } from './tokens.js'

/** A key's value, parted by trust. Only a set can have both parts: its guessed members stand apart. */
export interface Content {
  readonly confirmed: Json | undefined
  readonly guessed: Json | undefined
  /** Whether nothing in it is confirmed. */
  readonly isGuess: boolean
  /** For a fact in conflict, which has neither part: what stands in the place of its value. */
  readonly dispute?: string
  /** True only if it takes more tokens than this, and that can be told without reading it all. */
  isFarOver?(tokens: number, count: CountTokens): boolean
}

/** A set of more members than this is read only as far as a budget needs. */
const SAMPLE = 64
/** How far over a sample must be. A tokenizer can count a text as less than its part, but not as half of it. */
const MARGIN = 2

const isGuess = (claim: StoredRecord) => claim.source === 'inferred'

/** What `state.standing` has of some members of a set, given their cells, at a cost that follows their number. */
export const standingAmong = (state: KeyState, heads: readonly StoredRecord[]): StoredRecord[] =>
  // A set has heads of its own only if it was a fact.
  new KeyState(state.declaration, state.heads.concat(heads), state.asOf).standing

function wholeOf(state: KeyState | undefined): Content | undefined {
  const value = state?.value
  if (!state || value === undefined) return undefined
  const { kind, rule } = state.declaration
  const standing = state.hasGuess ? state.standing : []
  const guesses = standing.filter(isGuess)
  if (!guesses.length) return { confirmed: value, guessed: undefined, isGuess: false }
  if (kind !== 'set' || guesses.length === standing.length)
    return { confirmed: undefined, guessed: value, isGuess: true }
  const confirmed = rule.value(standing.filter((claim) => !isGuess(claim)))
  return { confirmed, guessed: rule.value(guesses), isGuess: false }
}

function someStands(state: KeyState, accepts: (claim: StoredRecord) => boolean): boolean {
  const mayStand = (claim: StoredRecord) => accepts(claim) && claim.op === 'add'
  for (const cell of state.members?.values() ?? [])
    if (cell.some(mayStand) && standingAmong(state, cell).some(accepts)) return true
  return false
}

/** It keeps the view and not the key's state, which moves on with the ledger. */
class LargeSet implements Content {
  readonly isGuess: boolean
  private readonly view: Pin
  private readonly key: string
  private read: Content | undefined
  private sampled: { count: CountTokens; tokens: number } | undefined

  constructor(view: Pin, key: string, isAllGuessed: boolean) {
    this.view = view
    this.key = key
    this.isGuess = isAllGuessed
  }

  get confirmed(): Json | undefined {
    return this.whole()?.confirmed
  }

  get guessed(): Json | undefined {
    return this.whole()?.guessed
  }

  isFarOver(tokens: number, count: CountTokens): boolean {
    const enough = tokens * MARGIN
    if (this.sampled?.count === count && this.sampled.tokens > enough) return true
    const state = this.read ? undefined : this.view.state(this.key)
    if (!state?.members) return false
    let [taken, wanted] = [0, SAMPLE]
    const sample: unknown[] = []
    const heads: StoredRecord[] = []
    for (const cell of state.members.values()) {
      for (const claim of cell) heads.push(claim)
      if (++taken < wanted) continue
      for (const { value } of standingAmong(state, heads.splice(0))) sample.push(value)
      this.sampled = { count, tokens: count(inertJson(sample)) }
      if (this.sampled.tokens > enough) return true
      // At the rate so far, with some to spare. The first members may all have been removed.
      wanted = taken * Math.min(8, 0.25 + (enough + 1) / (this.sampled.tokens + 1))
      if (wanted > state.members.size) break
    }
    return false
  }

  private whole(): Content | undefined {
    this.read ??= wholeOf(this.view.state(this.key))
    return this.read
  }
}

/** Undefined for a key with no value and no conflict. */
export function contentOf(view: Pin, key: string, state: KeyState): Content | undefined {
  const dispute = disputeOf(state)
  if (dispute)
    return { confirmed: undefined, guessed: undefined, isGuess: dispute.rivals.every(isGuess), dispute: dispute.text }
  if (state.declaration.kind !== 'set' || (state.members?.size ?? 0) <= SAMPLE) return wholeOf(state)
  if (someStands(state, (claim) => !isGuess(claim))) return new LargeSet(view, key, false)
  return someStands(state, isGuess) ? new LargeSet(view, key, true) : undefined
}
