import { canonicalJson } from '../base/json.js'
import { hashText } from './ids.js'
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
  /** Every record whose evidence names a message with this id, in any thread, has this. */
  citing: (messageId: string) => `c:${messageId}`,
  /** For `about`, on a note, or a message with this id in any thread, and whatever repeats it. */
  message: (messageId: string) => `g:${messageId}`,
  /** For `about`, on all that belongs to a thread. */
  thread: (threadId: string) => `t:${threadId}`,
}

let last = { thread: '', tag: '' }

/** The subjects that tell a thread's messages from those with the same ids elsewhere. All are for `about`. */
export function subjectsOfThread(thread: string) {
  // A summary names thousands of messages, so the thread's id, which may be long, is not spelt out in each.
  if (last.thread !== thread) last = { thread, tag: hashText(thread).slice(0, 12) }
  const { tag } = last
  const message = (id: string) => `G${tag}${id}`
  return {
    message,
    /** On a record whose evidence names the message. */
    citing: (id: string) => `C${tag}${id}`,
    /** On a record whose evidence names any message of the thread. */
    citingAny: `T:${thread}`,
    /** All that a message, and whatever repeats it, must list. The first release erases by the bare id. */
    repeating: (ids: readonly string[]) => [subjects.thread(thread), ...ids.map(subjects.message), ...ids.map(message)],
  }
}

export const threadNamedBy = (subject: string): string | undefined =>
  /^[tT]:/.test(subject) ? subject.slice(2) : undefined

export const bareIdIn = (subject: string): string | undefined => (/^[gc]:/.test(subject) ? subject.slice(2) : undefined)

/** Erasing the message that said "forget it" must not bring the fact back, so such a claim counts as citing none. */
export const withdraws = ({ op }: StoredRecord): boolean => op === 'retract' || op === 'remove'

export function subjectsOf(record: StoredRecord): string[] {
  const { about = [], ev } = record.fields
  const cited = withdraws(record) ? [] : (ev?.messages ?? [])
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
