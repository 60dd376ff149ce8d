import { type Claim, type Explanation, isObject, type LossReason, type Source } from '../../core/index.js'
import type { RebaseCause } from '../../prompt/public.js'

export const SOURCE_WORDS: Record<Source, string> = { stated: 'Stated', observed: 'Observed', inferred: 'Guessed' }

export const LOSS_WORDS: Record<LossReason, string> = {
  source: 'outranked by a more trusted source',
  saidAt: 'said earlier',
  confidence: 'less confident',
  id: 'lost a tie',
  replaced: 'replaced',
  conflict: 'in conflict',
  duplicate: 'a repeat',
  outside_window: 'not valid at this time',
  not_extreme: 'not the extreme',
  not_understood: 'not understood by this schema',
}

export const REBASE_WORDS: Record<RebaseCause, string> = {
  instructions: 'the instructions changed',
  tools: 'the tools changed',
  compaction: 'older messages were summarized',
  erasure: 'something was erased',
  pruning: 'old records were pruned',
  history: 'the history was edited',
  budget: 'the token budget ran out',
  cost: 'old changes had come to cost more than a miss',
  missing_records: 'part of the journal had not arrived',
}

export const valueText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value))

export const mentions = (value: unknown, filter: string): boolean =>
  value !== undefined && valueText(value).toLowerCase().includes(filter.trim().toLowerCase())

export function claimText({ op, value }: Claim): string {
  if (op === 'retract' || value === undefined) return '(forgotten)'
  if (op === 'line' && isObject(value)) return valueText(value.text ?? '')
  const isAdded = op === 'add' || (op === 'increment' && Number(value) >= 0)
  return `${op === 'remove' ? '− ' : isAdded ? '+ ' : ''}${valueText(value)}`
}

/** Why a key that has claims shows no value. */
export function absenceText({ standing, beaten }: Explanation): string {
  const isOnly = (reason: LossReason) => !standing.length && beaten.some((loss) => loss.reason === reason)
  if (isOnly('outside_window')) return LOSS_WORDS.outside_window
  return isOnly('not_understood') ? LOSS_WORDS.not_understood : 'forgotten'
}

export function timeText(time: number): string {
  const date = new Date(time)
  const isToday = date.toDateString() === new Date().toDateString()
  return date.toLocaleString(undefined, isToday ? { timeStyle: 'medium' } : { dateStyle: 'medium', timeStyle: 'short' })
}

/** Such as "by you on phone". */
export const authorText = ({ actor, session }: Pick<Claim, 'actor' | 'session'>): string =>
  [actor && `by ${actor}`, session && `on ${session}`].filter(Boolean).join(' ')

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`
