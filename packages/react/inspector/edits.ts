import {
  type Claim,
  type Declaration,
  fail,
  history,
  type Memory,
  parseJson,
  type Receipt,
  revert,
  type View,
} from '../../core/index.js'
import { timeText } from './words.js'

/** A person at the panel is stating things, whatever the handle's default. */
export const BY_HAND = { source: 'stated' } as const

/** A write that took one tap, and how to take it back. */
export interface Undoable {
  readonly key: string
  readonly commit: string
  readonly text: string
  undo(): void
}

const CORRECTION = 'correction:'

/** Typed text is a string where the key takes one, and otherwise JSON. */
function parse(text: string, { type, kind }: Declaration, current: unknown): unknown {
  const wasString = current === undefined || typeof current === 'string' || kind !== 'fact'
  if (kind === 'text' || (wasString && type?.safeParse(text).success)) return text
  return parseJson(text, text)
}

/** An edit holds for as long as the value that it corrects. */
function windowOf(view: View, key: string, now: number) {
  const claims = view.explain(key).standing.filter(({ op }) => op !== 'retract')
  const { validFrom, validTo } = claims[0] ?? {}
  if (claims.some((claim) => claim.validTo !== validTo))
    fail('invalid_argument', 'Parts of this total expire at different times, so one number cannot stand for them.')
  if (validTo !== undefined && validTo <= now)
    fail('stale_read', `This value expired at ${timeText(validTo)}. Cancel, and edit again to give a new one.`)
  return { validFrom, validTo }
}

/** What is to hold at a later time. A plain write would replace that too. */
function scheduledIn(memory: Memory, view: View, key: string): Claim[] {
  const isStanding = ({ id, validFrom }: Claim) =>
    memory
      .pin({ asOf: validFrom })
      .explain(key)
      .standing.some((claim) => claim.id === id)
  return history(view, key).filter((claim) => (claim.validFrom ?? view.asOf) > view.asOf && isStanding(claim))
}

const correctionsIn = (source: Memory | View, key: string) =>
  history(source, key).reduce(
    (last, { idempotencyKey = '' }) =>
      idempotencyKey.startsWith(CORRECTION) ? Math.max(last, Number(idempotencyKey.slice(CORRECTION.length))) : last,
    0,
  )

/**
 * A new total takes the place of the increments that were on screen. Corrections are numbered, so two devices that
 * correct the same total at once use one idempotency key, and only one of them counts.
 */
function correctTotal(memory: Memory, key: string, onScreen: View) {
  const last = correctionsIn(memory, key)
  const basedOn = last > correctionsIn(onScreen, key) ? memory.pin() : onScreen
  return { basedOn, idempotencyKey: CORRECTION + (last + 1) }
}

/** Writes what was typed: a new member of a set or list, or else the new value. */
export function applyEdit(memory: Memory, key: string, text: string, onScreen: View): void {
  const declaration = memory.schema.declarationOf(key) as Declaration
  const { kind } = declaration
  const value = parse(text, declaration, onScreen.get(key))
  const options = { ...BY_HAND, basedOn: onScreen }
  if (kind === 'set') return void memory.add(key, value, options)
  if (kind === 'list') return void memory.append(key, value, options)
  if (kind === 'text') return void memory.set(key, value, options)
  if (kind === 'counter' && !Number.isSafeInteger(value)) fail('invalid_value', 'A counter takes a whole number.')

  const window = windowOf(onScreen, key, memory.pin().asOf)
  const scheduled = scheduledIn(memory, onScreen, key)
  const { outranked } = memory.commit(
    (tx) => {
      const write = (given: unknown, when: object) => {
        if (given === undefined) tx.retract(key, when)
        else if (kind === 'counter') tx.increment(key, given as number, when)
        else tx.set(key, given, when)
      }
      // A total, a maximum and a minimum only build on what they have, so they start again.
      if (kind !== 'fact') tx.retract(key, window)
      write(value, window)
      for (const { value: later, validFrom, validTo } of scheduled)
        if (validFrom !== undefined && validFrom < (window.validTo ?? Number.POSITIVE_INFINITY))
          write(later, { validFrom, validTo })
    },
    { ...options, ...(kind === 'counter' && correctTotal(memory, key, onScreen)) },
  )
  if (outranked.length) fail('stale_read', 'It was saved, but a write from elsewhere outranks it. Edit it again.')
}

export const revertible = (memory: Memory, key: string, { id: commit }: Receipt, text: string): Undoable => ({
  key,
  commit,
  text,
  undo: () => void revert(memory, { commit }, BY_HAND),
})

/** Rivals are writes that did not see each other, so each is written again on one view. */
export function reopenConflict(memory: Memory, key: string, rivals: readonly Claim[]): void {
  const basedOn = memory.pin()
  for (const { value, saidAt, session, validFrom, validTo } of rivals)
    memory.resolve(key, value, { ...BY_HAND, basedOn, saidAt, session, validFrom, validTo })
}
