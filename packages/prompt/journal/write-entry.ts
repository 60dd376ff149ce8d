import { type Draft, type Pin, type Replica, type StoredRecord, subjects } from '../../core/index.js'
import type { Branch } from '../conversation/branch.js'
import { encodeLinks, type Node, nodeOf } from '../conversation/nodes.js'
import { countAt, type Transcript } from '../conversation/transcript.js'
import { JOURNAL } from '../messages/record-types.js'
import { nextPosition } from '../messages/refs.js'
import type { PinnedLayer } from './changes.js'
import type { Cipher } from './cipher.js'
import { type Base, encodeEntry } from './entry.js'
import { type Line, PieceWriter, storeAhead } from './pieces.js'
import { clockLines, clocksSince, fitInline, type Seen } from './seen.js'

/** An entry whose text is not yet stored. */
export interface PlannedEntry {
  readonly base: (Omit<Base, 'blocks'> & { readonly blocks: readonly (readonly Line[])[] }) | undefined
  readonly changes: readonly Line[]
  readonly aside: readonly Line[]
  /** What the entry before it had seen. Empty for a base. */
  readonly seen: Seen
}

/** Based on the view, so that an erasure which the text was written without knowing of still reaches it. */
export function writeEntry(
  {
    id: threadId,
    replica,
    branch,
    cipher,
  }: { readonly id: string; readonly replica: Replica; readonly branch: Branch; readonly cipher?: Cipher | undefined },
  transcript: Transcript,
  layers: readonly PinnedLayer[],
  view: Pin,
  { base, changes, aside, seen }: PlannedEntry,
): StoredRecord {
  storeAhead(replica, view, [...(base?.blocks ?? []), changes, aside].flat(), cipher)
  const views = new Map(layers.map((pinned) => [pinned.layer.space, pinned.view]))
  const stageText = (draft: Draft) => {
    const pieces = new PieceWriter(draft, cipher)
    const clocks = clocksSince(seen, views, nextPosition(draft))
    return {
      messages: countAt(transcript, transcript.said.length),
      anchor: transcript.anchor,
      base: base && { ...base, blocks: base.blocks.map((lines) => pieces.write(lines)) },
      changes: pieces.write(changes),
      aside: pieces.write(aside),
      seen: fitInline(clocks) ? clocks : (pieces.write(clockLines(clocks)) as string),
      asOf: view.asOf,
      tombstones: view.bound.tombstones,
    }
  }
  // Other threads reuse these pieces, so they must not be refused along with a step whose reply has been taken over.
  if (branch.lease) replica.commit((draft) => void stageText(draft), { basedOn: view })
  let record: StoredRecord | undefined
  replica.commit(
    (draft) => {
      const from = nextPosition(draft)
      const fields = stageText(draft)
      const value = {
        ...encodeLinks(transcript.links(), from),
        ...encodeEntry(fields, from, draft.staging.now),
        reply: branch.lease,
      }
      record = draft.record(JOURNAL, value, { topic: threadId, about: [subjects.thread(threadId)] })
      transcript.expect?.(nodeOf(record) as Node)
    },
    { basedOn: view },
  )
  return record as StoredRecord
}
