import {
  type ClaimOptions,
  fail,
  hashText,
  type Memory,
  NOTE,
  type Note,
  pendingNotes,
  presentOf,
  type Receipt,
  randomText,
  replicaOf,
  type Schema,
  subjects,
  type View,
} from '../../core/index.js'

export type NoteOptions = Pick<ClaimOptions, 'source' | 'saidAt' | 'session' | 'step' | 'evidence' | 'idempotencyKey'>

export interface NoteReceipt extends Receipt {
  /** What the facts made from the note cite, and what `erase` takes as `message`. */
  readonly noteId: string
}

export const noteIdFor = (idempotencyKey: string): string => `note-${hashText(idempotencyKey)}`

/** Remembers raw text at once: packs and turns show it until a consolidator has made facts of it. */
export function note<S extends Schema>(memory: Memory<S>, text: string, options: NoteOptions = {}): NoteReceipt {
  const replica = replicaOf(memory)
  if (typeof text !== 'string' || !text.trim()) fail('invalid_value', 'A note must be a string with some text in it.')
  if (!(options.source ?? replica.options.source)) {
    fail('missing_source', 'The note has no source. Give "stated", "observed" or "inferred", here or to openMemory.')
  }
  const { idempotencyKey, evidence } = options
  const id = idempotencyKey === undefined ? `note-${randomText(replica.writer.random)}` : noteIdFor(idempotencyKey)
  const first = idempotencyKey && replica.ledger.records(NOTE).find((record) => record.fields.once === idempotencyKey)
  if (first) return { ...replica.receipt(first.commit), noteId: id }
  // A note is a message's words, so it goes when that message is erased.
  const about = [id, ...(evidence?.messages ?? [])].map(subjects.message)
  const receipt = replica.commit(
    (draft) => draft.record(NOTE, { id, text }, { about, evidence, idempotencyKey }),
    options,
  )
  return { ...receipt, noteId: id }
}

/** The notes that are not yet consolidated, in the order in which they were said. */
export function notes<S extends Schema>(source: Memory<S> | View<S>): Note[] {
  return pendingNotes(presentOf(source))
}
