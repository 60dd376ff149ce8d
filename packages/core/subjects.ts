import { canonicalJson } from './json.js'
import type { StoredRecord } from './record.js'

const within = (scope: string) => scope && JSON.stringify(scope)

/** Names for what can be erased. A record dies with any subject that it has, or lists in `about`. */
export const subjects = {
  /** Erasing it erases all. In `about`, it is for a record with too many sources to list: any erasure erases that. */
  everything: '*',
  /** Every claim on a key has this. */
  key: (key: string, scope = '') => `k${within(scope)}:${key}`,
  /** Every claim on one member of a set or entry of a list has this. */
  member: (key: string, member: unknown, scope = '') =>
    `m${within(scope)}:${JSON.stringify(key)}${canonicalJson(member)}`,
  /** For `about`, on whatever repeats or derives from a key. Erasing the key or any member erases it. */
  derived: (key: string, scope = '') => `d${within(scope)}:${key}`,
  isDerived: (subject: string) => subject.startsWith('d'),
  /** Every claim in a scope has this. */
  scope: (scope: string) => `s:${scope}`,
  /** Every record whose evidence names the message has this. */
  citing: (messageId: string) => `c:${messageId}`,
  /** For `about`, on a message or note and whatever repeats it. */
  message: (messageId: string) => `g:${messageId}`,
  /** For `about`, on all that belongs to a thread. */
  thread: (threadId: string) => `t:${threadId}`,
}

export function subjectsOf(record: StoredRecord): string[] {
  const { about = [], ev } = record.fields
  // Erasing the message that said "forget it" must not bring the fact back.
  const cited = record.op === 'retract' || record.op === 'remove' ? [] : (ev?.messages ?? [])
  const own = about.concat(cited.map(subjects.citing))
  if (record.type !== 'claim') return own
  const { key, topic } = record
  own.push(subjects.key(key, topic))
  if (topic) own.push(subjects.scope(topic))
  if (['add', 'remove', 'append'].includes(record.op)) own.push(subjects.member(key, record.value ?? null, topic))
  return own
}

/** The scope of a thread's own facts. */
export const threadScope = (threadId: string) => `thread:${threadId}`
