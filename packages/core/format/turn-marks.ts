// What the records of a live turn carry beside their content. Version 0.1 keeps and ignores all of it.

import { isObject } from '../base/json.js'
import { isName } from './ids.js'
import { THREAD_INFO, TURN_FIELD } from './listing.js'
import type { StoredRecord } from './record.js'

/** Starts the id of the message that ends a reply. */
export const CLOSING_PREFIX = 're-'

/** Whether a reply may be owed because of this record. */
export function asksForReply({ type, value }: StoredRecord): boolean {
  if (!isObject(value)) return false
  if (type === 'message') return value.ask !== undefined
  // A stop that was made offline may take the place of the word on a later question.
  const isEvent = type === THREAD_INFO && value.field === TURN_FIELD && isObject(value.to)
  return isEvent && ['asked', 'stopped'].includes((value.to as { is: string }).is)
}

/** The lease that a step was written under. A copy has none, as its original was judged. */
export function leaseOf({ type, value, fields }: StoredRecord): string | undefined {
  const isStep = (type === 'message' || type === 'journal') && !fields.was
  return isStep && isObject(value) && isName(value.reply) ? value.reply : undefined
}

export function closesReply(record: StoredRecord): boolean {
  const { value } = record
  return !!leaseOf(record) && isObject(value) && String(value.id).startsWith(CLOSING_PREFIX)
}
