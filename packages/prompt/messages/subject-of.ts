import { checkName, subjects } from '../../core/index.js'

/** Entries for `about`, on a section, a recalled item or a tool result. Erasing the thing named erases that text too. */
export const subjectOf = {
  /** A key of the user's memory, or any of its members. */
  key: (key: string): string => subjects.derived(checkName(key, 'A key')),
  /** A message or a note. */
  message: (id: string): string => subjects.message(checkName(id, 'A message id')),
  thread: (id: string): string => subjects.thread(checkName(id, 'A thread id')),
}
