import {
  type Declaration,
  type Draft,
  fail,
  fitsType,
  type Json,
  type Pin,
  parseJson,
  type WriteOptions,
} from '../../core/index.js'
import { disputeOf, inertJson } from '../../prompt/index.js'
import { type Call, wasWritten } from './call.js'
import { type Grounds, isGuess } from './grounds.js'
import { repeats } from './keys.js'

const LONGEST_VALUE = 500
const LONGEST_DISPUTE = 4000

export const shortJson = (value: unknown, longest = LONGEST_VALUE): string => shortened(inertJson(value), longest)

export function shortened(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest).replace(/[\ud800-\udbff]$/, '')}… (cut short)` : text
}

export function provenanceOf({ threadId: thread }: Call, grounds: Grounds): WriteOptions {
  if (isGuess(grounds)) return { source: 'inferred' }
  const { source, quote, messageId, saidAt } = grounds
  return { source, saidAt, evidence: { quote, messages: messageId ? [messageId] : undefined, thread } }
}

/** The argument as JSON where the type takes that, or else as plain text. An array gives a set or a list several. */
export function valuesIn(text: string, declaration: Declaration): unknown[] {
  const parsed = parseJson(text) as Json | undefined
  if (fitsType(declaration, parsed)) return [parsed]
  const isMany = declaration.kind === 'set' || declaration.kind === 'list'
  if (isMany && Array.isArray(parsed) && parsed.every((item) => fitsType(declaration, item))) return parsed
  return [parsed === undefined || fitsType(declaration, text) ? text : parsed]
}

export const adviceOf = ({ maxSource }: Call): string =>
  maxSource === 'stated' ? "Quote the user's words, or ask them." : 'The user must change it themselves.'

/** Tells the model the rival values, if the key is in conflict in this view. */
export function refuseIfDisputed(call: Call, key: string, view: Pin): void {
  const dispute = disputeOf(view.state(key))
  if (!dispute) return
  repeats(call, key)
  const advice =
    call.maxSource === 'stated'
      ? `Ask them, then save their choice with ${call.prefix}remember, quoting it.`
      : adviceOf(call)
  fail('refused', `Not settled: ${inertJson(key)} is ${shortened(dispute.text, LONGEST_DISPUTE)}. ${advice}`)
}

/** Commits on the turn's view. A write that was kept but lost is an error to the model, with what it can do. */
export function commitWrite(call: Call, key: string, grounds: Grounds, write: (draft: Draft) => void): void {
  const { replica, view, token } = call
  const { outranked } = replica.commit(write, { ...provenanceOf(call, grounds), basedOn: view, idempotencyKey: token })
  refuseIfDisputed(call, key, replica.pin())
  if (!outranked.length) return
  const erasures = replica.ledger.erasuresAbout(replica.subjectsOf('key', key))
  if (!wasWritten(call, key) && erasures.some((marker) => !view.sees(marker))) {
    fail('refused', `Not applied: ${inertJson(key)} was erased after this turn began. Do not save it again.`)
  }
  const value = replica.pin().state(key)?.value
  repeats(call, key)
  const state = value === undefined ? 'has no value' : `is still ${shortJson(value)}`
  const why = isGuess(grounds)
    ? `a more trusted or later write outranks this one, as ${grounds}. ${adviceOf(call)}`
    : 'something said later, or at the same time on another device, stands against it. Ask the user if in doubt.'
  fail('refused', `Not applied: ${inertJson(key)} ${state}, because ${why}`)
}
