import { callWithin, fail, isName } from '../../core/index.js'
import { isOverlay, type Overlay, withOverlays } from '../conversation/summaries.js'
import { type Message, textOf } from '../messages/message.js'
import { inertJson } from '../render/escape.js'
import { factOf } from '../render/fact.js'
import { checkBudget } from '../render/tokens.js'
import type { PrepareOptions, RecallContext, SectionContext } from '../types.js'
import { block, factLines } from './blocks.js'
import { namesShown, type PinnedLayer } from './changes.js'
import { SECTION, type Shown, tokensOf } from './journal.js'
import { FACT } from './layers.js'
import type { Line } from './pieces.js'
import type { Sources } from './plan.js'

const notice = (name: string, text: string): Line => ({
  id: `notice:${name}`,
  text: `<memory_notice>${text}</memory_notice>`,
})

export const PRESSURE_NOTICE = notice(
  'pressure',
  'Older messages will soon be summarized. Save what is worth keeping now.',
)
export const LATE_NOTICE = notice('late', 'The last messages above arrived late from another device.')

const DEFAULT_RECALL_BUDGET = 500

/** What the request holds already, or must not: a key that the app filters out counts as shown. */
function shownTo(
  messages: readonly Message[],
  { admits, layer }: PinnedLayer,
  shown: Shown,
  overlays: readonly Overlay[],
) {
  const sent = withOverlays(messages, overlays, 0, messages.length)
  const visible = new Set(sent.flatMap((item) => (isOverlay(item) ? [] : `message:${item.id}`)))
  const inSections = new Set([...shown].flatMap(([id, [line]]) => (id.startsWith(SECTION) && line?.about) || []))
  const isKept = (key: string) =>
    !admits(key) ||
    namesShown(layer, shown, key).length > 0 ||
    layer.replica.subjectsOf('derived', key).some((subject) => inSections.has(subject))
  return {
    has: (id: string) => shown.has(id) || visible.has(id) || (id.startsWith(FACT) && isKept(id.slice(FACT.length))),
  }
}

/** Runs the recall hook, and keeps those of its items that are new and fit. */
export async function recallLines(
  options: PrepareOptions,
  base: SectionContext,
  { user, count }: Sources,
  shown: Shown,
  overlays: readonly Overlay[],
): Promise<Line[]> {
  const { messages } = base
  let from = messages.length
  while (messages[from - 1]?.role === 'user') from--
  const context: RecallContext = {
    ...base,
    query: messages.slice(from).map(textOf).join('\n'),
    shown: shownTo(messages, user, shown, overlays),
    tokenBudget: checkBudget(options.recallBudget ?? DEFAULT_RECALL_BUDGET, 'recallBudget'),
    countTokens: count,
  }
  const items = await callWithin('recall', () => options.recall?.(context), options)
  if (!Array.isArray(items) || !items.every((item) => isName(item?.id) && typeof item.text === 'string'))
    fail('invalid_argument', 'recall must return a list of { id, text }.')
  let kept: Line[] = []
  for (const { id, text, about } of items) {
    if (context.shown.has(id) || kept.some((line) => line.id === id)) continue
    const fact = id.startsWith(FACT) ? factOf(user.view, id.slice(FACT.length)) : undefined
    if (id.startsWith(FACT) && !fact) continue
    const more = kept.concat(fact ? factLines(user.layer, fact) : [{ text: `- ${inertJson(text)}`, id, about }])
    if (tokensOf(block('memory_recall', more), context.countTokens) <= context.tokenBudget) kept = more
  }
  return block('memory_recall', kept)
}
