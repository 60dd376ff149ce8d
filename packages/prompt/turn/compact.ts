import { callWithin, fail, type StoredRecord, subjects, subjectsOfThread } from '../../core/index.js'
import type { Said } from '../conversation/path.js'
import {
  bestOverlays,
  digestOf,
  isOverlay,
  type Overlay,
  spansGap,
  summaryMessage,
  withOverlays,
} from '../conversation/summaries.js'
import { type SummaryValue, summaryOf, summaryValueOf } from '../conversation/summary-value.js'
import { callsOf, openCalls } from '../conversation/tool-pairs.js'
import { countAt, type Transcript } from '../conversation/transcript.js'
import { hasFiles, withFiles } from '../files/read.js'
import { type Message, subjectsIn } from '../messages/message.js'
import { SUMMARY } from '../messages/record-types.js'
import { counterOf } from '../render/tokens.js'
import { elidedUnder } from '../tail/needs.js'
import type { CompactOptions, Summary } from '../types.js'
import { HIGH_PRESSURE, messageTokens } from './assemble.js'
import { checkWindow } from './check-options.js'
import { planCut } from './plan-cut.js'
import { subjectsBehind } from './summary-sources.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'
import { hasLockedLayer, unlock } from './unlock.js'
import { whenLoaded } from './when-loaded.js'

const DEFAULT_KEEP = 4
/** Code units of the sources that one summary lists. Past them, any erasure in the space deletes it. */
const ROOM_FOR_SUBJECTS = 100_000
const fits = (names: readonly string[]) => names.join().length <= ROOM_FOR_SUBJECTS

const idOf = ({ message, key }: Said) => message.id ?? key

/** Undefined if they are too many to list. A `bridge` is the summary that lists those in a transcript's gap. */
function idsOf(said: readonly Said[], from: number, to: number, bridge: Overlay | undefined): string[] | undefined {
  const listed = bridge && summaryValueOf(bridge.record)
  if (listed?.count) return undefined
  const ids = [...(listed?.messages ?? [])]
  for (let at = bridge?.to ?? from, length = listed ? ids.join().length : -1; at < to; at++) {
    const id = idOf(said[at] as Said)
    length += id.length + 1
    if (length > ROOM_FOR_SUBJECTS) return undefined
    ids.push(id)
  }
  return ids
}

/** The entries whose lines a summary's sources take in. Those before a cut are among its own summary's. */
function entriesAfterCut({ entries, gap }: Transcript): string[] {
  return entries.flatMap(({ entry, after }) => (gap && after < gap.end ? [] : entry.record.id))
}

/** What a covered message is erased with, where that is more than its own names and those in its content. */
function subjectsOfStored({ id, branch: { tree } }: ThreadState, input: readonly Message[]): string[] {
  return input.flatMap((message) => {
    const nodes = message.id !== undefined && callsOf(message).length ? tree.messages.get(message.id) : undefined
    const own = nodes ? subjectsOfThread(id).repeating([message.id as string]) : []
    return (nodes ?? []).flatMap(({ record }) => record.fields.about ?? []).filter((subject) => !own.includes(subject))
  })
}

/** On a tail, a summary can only go on from the one that stands in for the gap. */
function startsElsewhere(thread: ThreadState, keepFirst: number): boolean {
  const { gap, messages } = thread.branch.tree.cut ? transcriptOf(thread, undefined) : { messages: [] }
  return !!gap && (keepFirst > gap.at || messages.slice(keepFirst, gap.at).some(({ role }) => role !== 'tool'))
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
  const { messages, signal, timeoutMs } = given
  const keepFirst = checkCount(given.keepFirst ?? 0, 'keepFirst')
  const needsWhole = () => startsElsewhere(thread, keepFirst)
  const wants = () => entriesAfterCut(transcriptOf(thread, messages))
  if (hasLockedLayer(thread)) await unlock(thread, given)
  let summary: Summary | undefined
  for (;;) {
    const part = await whenLoaded(thread, { messages, signal, timeoutMs, needsWhole, wants }, () =>
      compactPart(thread, { ...given, contextWindow, countTokens }),
    )
    summary = part?.summary ?? summary
    if (!part || part.isLast) return summary
  }
}

async function compactPart(thread: ThreadState, options: CompactOptions) {
  const { replica, id } = thread
  catchUpOnErasures(thread)
  const view = replica.pin()
  const transcript = transcriptOf(thread, options.messages)
  const { said, messages, gap } = transcript
  const overlays = bestOverlays(replica.ledger, id, transcript)
  let from = gap?.at ?? options.keepFirst ?? 0
  let to = Math.min(messages.length - checkCount(options.keep ?? DEFAULT_KEEP, 'keep'), openCalls(messages).from)
  // A cut never parts a call from its result, nor halves an earlier summary.
  const isBadCut = (at: number) => messages[at]?.role === 'tool' || overlays.some((one) => one.from < at && at < one.to)
  while (!gap && isBadCut(from)) from++
  while (isBadCut(to)) to--
  if (to <= from || overlays.some((one) => one.from === from && one.to === to)) return undefined

  const within = (end: number) => overlays.filter((one) => from <= one.from && one.to <= end)
  const end = to
  to = endOfPart(withOverlays(messages, within(end), from, end), from, isBadCut, options) ?? end
  const inner = within(to)
  const input = withOverlays(messages, inner, from, to).map(asMessage)
  const bridge = inner.find((one) => spansGap(one, gap))
  if (gap && !bridge) return undefined
  const ids = idsOf(said, from, to, bridge)
  const placed = new Set(ids?.map(subjectsOfThread(id).message))
  // With no server in reach, lines that the model was shown may be missing. Any erasure must then take the summary.
  const isTraceable = ids && !(replica.ledger.elided && elidedUnder(replica.ledger, entriesAfterCut(transcript)).length)
  const sources = isTraceable && [
    ...new Set([
      subjects.thread(id),
      ...ids.map(subjects.message),
      ...input.flatMap(subjectsIn),
      ...(options.messages ? [] : subjectsOfStored(thread, input)),
      ...inner.flatMap(({ record }) => record.fields.about ?? []).filter((subject) => !placed.has(subject)),
      ...subjectsBehind(thread, transcript, input),
    ]),
  ]
  const about =
    sources && fits(sources) ? [...new Set([...sources, ...placed])] : [subjects.thread(id), subjects.everything]
  const [first, last] = [said[from], said[to - 1]] as [Said, Said]
  const start = bridge && summaryValueOf(bridge.record)
  const ends = [start?.messages[0] ?? idOf(first), idOf(last)]
  const named = ids ? { messages: ids } : { messages: ends, count: countAt(transcript, to) - from }
  const cut = options.messages ? undefined : planCut(thread, transcript, from, to)
  const place = { first: start?.first ?? first.key, digest: digestOf(transcript, from, to).text, cut }
  const whole = input.some(hasFiles) ? await withFiles(replica, input, options) : input
  const text = await callWithin('summarize', () => options.summarize(whole, { signal: options.signal }), options)
  if (typeof text !== 'string' || !text.trim()) fail('invalid_value', 'summarize must return text that is not empty.')

  const value: SummaryValue = { text, ...named, ...place }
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
