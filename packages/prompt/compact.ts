import { fail, type StoredRecord, subjects, subjectsOfThread } from '../core/index.js'
import { catalogOf } from './catalog.js'
import { spansOf } from './conversation/spans.js'
import {
  bestOverlays,
  isOverlay,
  type SummaryValue,
  summaryMessage,
  summaryOf,
  withOverlays,
} from './conversation/summaries.js'
import { openCalls } from './conversation/tool-pairs.js'
import type { Said, Transcript } from './conversation/transcript.js'
import { factLines } from './journal/blocks.js'
import { subjectsShown } from './journal/shown-subjects.js'
import { subjectsIn } from './message.js'
import { SUMMARY } from './record-types.js'
import { settle } from './settle.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'
import type { CompactOptions, Summary } from './types.js'

const DEFAULT_KEEP = 4
/** Code units of the sources that one summary lists. Past them, any erasure in the space deletes it. */
const ROOM_FOR_SUBJECTS = 100_000
const fits = (names: readonly string[]) => names.join().length <= ROOM_FOR_SUBJECTS

const idOf = ({ message, key }: Said) => message.id ?? key

/** Undefined if they are too many to list. */
function idsOf(said: readonly Said[], from: number, to: number): string[] | undefined {
  const ids: string[] = []
  for (let at = from, length = -1; at < to; at++) {
    const id = idOf(said[at] as Said)
    length += id.length + 1
    if (length > ROOM_FOR_SUBJECTS) return undefined
    ids.push(id)
  }
  return ids
}

/** Every line that the model was shown on this path, and every fact there is: a summary may repeat any of them. */
function subjectsBehind({ replica, layers }: ThreadState, { entries }: Transcript): string[] {
  const facts = layers
    .filter((layer) => !layer.space)
    .flatMap((layer) => catalogOf(layer.replica.pin()).ranked.flatMap((fact) => factLines(layer, fact)))
  return [...subjectsShown(replica.ledger, entries), ...facts.flatMap((line) => line.about ?? [])]
}

function checkCount(count: number, name: string): number {
  return Number.isInteger(count) && count >= 0
    ? count
    : fail('invalid_argument', `${name} must be a whole number, 0 or more.`)
}

export async function compact(thread: ThreadState, options: CompactOptions): Promise<Summary | undefined> {
  if (typeof options?.summarize !== 'function') fail('invalid_argument', 'compact needs a summarize function.')
  const { replica, id } = thread
  catchUpOnErasures(thread)
  const view = replica.pin()
  const transcript = transcriptOf(thread, options.messages)
  const { said, messages } = transcript
  const overlays = bestOverlays(replica.ledger, id, said)
  let from = checkCount(options.keepFirst ?? 0, 'keepFirst')
  let to = Math.min(messages.length - checkCount(options.keep ?? DEFAULT_KEEP, 'keep'), openCalls(messages).from)
  // A cut never parts a call from its result, nor halves an earlier summary.
  const isBadCut = (at: number) => messages[at]?.role === 'tool' || overlays.some((one) => one.from < at && at < one.to)
  while (isBadCut(from)) from++
  while (isBadCut(to)) to--
  if (to <= from || overlays.some((one) => one.from === from && one.to === to)) return undefined

  const inner = overlays.filter((one) => from <= one.from && one.to <= to)
  const input = withOverlays(messages, inner, from, to).map((item) => (isOverlay(item) ? summaryMessage(item) : item))
  const ids = idsOf(said, from, to)
  const placed = new Set(ids?.map(subjectsOfThread(id).message))
  const sources = ids && [
    ...new Set([
      subjects.thread(id),
      ...ids.map(subjects.message),
      ...input.flatMap(subjectsIn),
      ...inner.flatMap(({ record }) => record.fields.about ?? []).filter((subject) => !placed.has(subject)),
      ...subjectsBehind(thread, transcript),
    ]),
  ]
  const about =
    sources && fits(sources) ? [...new Set([...sources, ...placed])] : [subjects.thread(id), subjects.everything]
  const text = await settle('summarize', () => options.summarize(input, { signal: options.signal }), options)
  if (typeof text !== 'string' || !text.trim()) fail('invalid_value', 'summarize must return text that is not empty.')

  const [first, last] = [said[from], said[to - 1]] as [Said, Said]
  const named = ids ? { messages: ids } : { messages: [idOf(first), idOf(last)], count: to - from }
  const value: SummaryValue = { text, ...named, first: first.key, digest: spansOf(said).digestOf(from, to) }
  let record: StoredRecord | undefined
  // Based on the view, so that it is dead on arrival if any of its sources was erased while it was being written.
  replica.commit(
    (draft) => {
      record = draft.record(SUMMARY, value, { topic: id, about })
    },
    { basedOn: view },
  )
  if (!record || record.gone)
    fail('stale_read', 'Something that the summary drew on was erased meanwhile. Compact again.')
  return summaryOf(record)
}
