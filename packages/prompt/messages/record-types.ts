/** Records whose topic is a thread's id. Each is about `subjects.thread(id)`. */
export const MESSAGE = 'message'
export const JOURNAL = 'journal'
export const SUMMARY = 'summary'
/** Rendered text, shared by threads. Its topic is a digest of its content. */
export const PIECE = 'piece'
