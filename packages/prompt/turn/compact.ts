import { callWithin, fail, type StoredRecord, subjects, subjectsOfThread } from '../../core/index.js'
import type { Said } from '../conversation/path.js'
import { spansOf } from '../conversation/spans.js'
import {
  bestOverlays,
  isOverlay,
  type Overlay,
  type SummaryValue,
  summaryMessage,
  summaryOf,
  withOverlays,
} from '../conversation/summaries.js'
import { openCalls } from '../conversation/tool-pairs.js'
import { type Message, subjectsIn } from '../messages/message.js'
import { SUMMARY } from '../messages/record-types.js'
import { counterOf } from '../render/tokens.js'
import type { CompactOptions, Summary } from '../types.js'
import { HIGH_PRESSURE, messageTokens } from './assemble.js'
import { checkWindow } from './check-options.js'
import { subjectsBehind } from './summary-sources.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'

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

function checkCount(count: number, name: string): number {
  return Number.isInteger(count) && count >= 0
    ? count
    : fail('invalid_argument', `${name} must be a whole number, 0 or more.`)
}

const asMessage = (item: Message | Overlay) => (isOverlay(item) ? summaryMessage(item) : item)

/**
 * Where the next part ends. What fits the window is one part. Otherwise each leaves room for the summarizer's prompt
 * and answer, though it takes at least one step beyond the summary that it starts with.
 */
function endOfPart(
  items: readonly (Message | Overlay)[],
  from: number,
  isBadCut: (at: number) => boolean,
  { contextWindow, countTokens }: CompactOptions,
): number | undefined {
  if (contextWindow === undefined) return undefined
  const count = counterOf(countTokens)
  let end: number | undefined
  let at = from
  let tokens = 0
  for (const item of items) {
    tokens += messageTokens([asMessage(item)], count)
    if (tokens > contextWindow && end !== undefined) return end
    at = isOverlay(item) ? item.to : at + 1
    const isSummarized = item === items[0] && isOverlay(item)
    if (!isSummarized && !isBadCut(at) && (end === undefined || tokens <= contextWindow * HIGH_PRESSURE)) end = at
  }
  return undefined
}

/** Each part is stored as it is done, and the next starts from its summary. So a failure loses one part's work. */
export async function compact(thread: ThreadState, given: CompactOptions): Promise<Summary | undefined> {
  if (typeof given?.summarize !== 'function') fail('invalid_argument', 'compact needs a summarize function.')
  const { contextWindow = thread.window.contextWindow, countTokens = thread.window.countTokens } = given
  checkWindow(contextWindow)
  let summary: Summary | undefined
  for (;;) {
    const part = await compactPart(thread, { ...given, contextWindow, countTokens })
    summary = part?.summary ?? summary
    if (!part || part.isLast) return summary
  }
}

async function compactPart(thread: ThreadState, options: CompactOptions) {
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

  const within = (end: number) => overlays.filter((one) => from <= one.from && one.to <= end)
  const end = to
  to = endOfPart(withOverlays(messages, within(end), from, end), from, isBadCut, options) ?? end
  const inner = within(to)
  const input = withOverlays(messages, inner, from, to).map(asMessage)
  const ids = idsOf(said, from, to)
  const placed = new Set(ids?.map(subjectsOfThread(id).message))
  const sources = ids && [
    ...new Set([
      subjects.thread(id),
      ...ids.map(subjects.message),
      ...input.flatMap(subjectsIn),
      ...inner.flatMap(({ record }) => record.fields.about ?? []).filter((subject) => !placed.has(subject)),
      ...subjectsBehind(thread, transcript, input),
    ]),
  ]
  const about =
    sources && fits(sources) ? [...new Set([...sources, ...placed])] : [subjects.thread(id), subjects.everything]
  const text = await callWithin('summarize', () => options.summarize(input, { signal: options.signal }), options)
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
  return { summary: summaryOf(record), isLast: to === end }
}
