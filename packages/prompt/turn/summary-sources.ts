import { recordsCiting, type StoredRecord } from '../../core/index.js'
import type { Transcript } from '../conversation/transcript.js'
import { tagsOf } from '../journal/layers.js'
import { subjectsShown } from '../journal/shown-subjects.js'
import type { Message } from '../messages/message.js'
import { catalogOf } from '../render/catalog.js'
import type { ThreadState } from './thread-state.js'

/** The last turn's entry, if the journal tells all that the model has been shown. */
function lastTurnOf({ entries }: Transcript): StoredRecord | undefined {
  const isWhole = !entries.some(({ entry }) => ['pruning', 'missing_records'].includes(entry.base?.cause ?? ''))
  return isWhole ? entries[entries.length - 1]?.entry.record : undefined
}

const isAfter = (turn: StoredRecord, claim: StoredRecord) =>
  claim.writer === turn.writer ? claim.clock > turn.clock : claim.recordedAt > turn.recordedAt

/**
 * The subjects that a summary of these messages may repeat: every line that the model was shown on this path, the
 * facts taken from the messages, and the facts that are too new for any turn to have shown or hidden them.
 */
export function subjectsBehind(
  { id: threadId, replica, layers }: ThreadState,
  transcript: Transcript,
  input: readonly Message[],
): string[] {
  const { ledger } = replica
  const turn = lastTurnOf(transcript)
  const citing = input.flatMap(({ id }) => (id === undefined ? [] : recordsCiting(ledger, threadId, id)))
  const facts = layers
    .filter((layer) => !layer.space)
    .flatMap((layer) => {
      const own = layer.replica
      const isNew = (key: string) => !turn || own.claims(key).every((claim) => isAfter(turn, claim))
      const unjudged = catalogOf(own.pin())
        .ranked.map(({ key }) => key)
        .filter(isNew)
      const taken = citing.filter((record) => own.owns(record)).map(({ key }) => key)
      return unjudged.concat(taken).flatMap((key) => tagsOf(layer, key).about ?? [])
    })
  return [...subjectsShown(ledger, transcript.entries), ...facts]
}
