import {
  CONSOLIDATED,
  fail,
  type Note,
  pendingRecord,
  placesOf,
  type Replica,
  type Schema,
  SOURCES,
  type Source,
  subjects,
  type Transaction,
  type View,
} from '../../core/index.js'

/** The app's function, usually a model call. It returns the writes to make, or nothing if the note holds no fact. */
export type Consolidate<S extends Schema = Schema> = (
  note: Note,
  context: { view: View<S>; signal: AbortSignal },
) => Promise<((tx: Transaction<S>) => void) | undefined>

export async function consolidateNote(
  replica: Replica,
  note: Note,
  run: Consolidate,
  source: Source,
  signal: AbortSignal,
): Promise<void> {
  const view = replica.pin()
  const write = await run(note, { view, signal })
  if (signal.aborted) return
  // Meanwhile the note may have been erased, or consolidated by another replica.
  const record = pendingRecord(replica.ledger, note.id)
  if (!record) return
  const rank = Math.min(SOURCES.indexOf(source), record.rank)
  const cited = record.evidence?.messages ?? []
  const [thread, ...others] = new Set(cited.flatMap((id) => placesOf(record, id)))
  replica.commit(
    (draft) => {
      const result = write?.(draft)
      if (draft.staging.records.some((written) => written.rank > record.rank)) {
        fail('invalid_argument', `A fact cannot be more trusted than its note, which is "${note.source}".`)
      }
      draft.record(CONSOLIDATED, null, { topic: note.id, about: [subjects.message(note.id)] })
      return result
    },
    {
      basedOn: view,
      source: SOURCES[rank],
      saidAt: note.saidAt,
      evidence: { messages: [note.id, ...cited], thread: others.length ? undefined : thread },
      // This is what makes two consolidators count once.
      idempotencyKey: note.id,
    },
  )
}
