// What the other folders may use, beyond public.ts.

export { Grafts } from './conversation/grafts.js'
export { messageOf } from './conversation/nodes.js'
export { questionOf } from './conversation/question.js'
export { callsOf, resultsOf } from './conversation/tool-pairs.js'
export { dayOf, endOfDay } from './journal/dates.js'
export { renamedTo } from './journal/renamed.js'
export { detailsOf, setInfo } from './list/info.js'
export { isLearnedUpTo, learnedIn, markLearned, otherVersionsOf } from './list/learned.js'
export { once } from './list/once.js'
export {
  checkPageQuery,
  describeThreads,
  heldPage,
  loadPage,
  type Page,
  type PageQuery,
} from './list/pages.js'
export { isTemporary } from './list/temporary.js'
export { alone } from './live/alone.js'
export { type Claim, isClaim } from './live/claim.js'
export { askAt } from './live/controls.js'
export { checkLease } from './live/reply.js'
export { LeasedReply, leaseReply } from './live/stateless.js'
export { dueTurnOf } from './live/view.js'
export { heldThread } from './load-thread.js'
export { describeCalls } from './messages/call-subjects.js'
export { attachmentOf, base64Of, mediaIn } from './messages/media.js'
export { jsonText, partsOf, partText, questionIn } from './messages/message.js'
export {
  cameThroughSdk,
  type Fields,
  fieldsOf,
  isPaused,
  listOf,
  nativeOf,
  sdkOptionsOf,
  sdkPartOf,
  textOr,
  without,
  withoutFields,
} from './messages/native.js'
export * from './messages/record-types.js'
export * from './public.js'
export { catalogOf } from './render/catalog.js'
export { disputeOf, hasContent, IN_CONFLICT } from './render/conflict.js'
export { standingAmong } from './render/content.js'
export { inertJson, inertKey, inertLine } from './render/escape.js'
export { Fact, factOf, noteLine } from './render/fact.js'
export { EVERY_KEY, filterOf, type KeyFilter, narrowWith, shownElsewhere, toolsUnder } from './render/filter.js'
export { keysLeftOut, MOST_MISSES, renderKeys } from './render/render.js'
export { checkBudget, counterOf } from './render/tokens.js'
export { repair } from './repair/repair.js'
export { ANTHROPIC, BEDROCK, chat, GEMINI, RESPONSES, type Target } from './repair/targets.js'
export { mention } from './repair/text.js'
export { prunableRecords } from './retention.js'
export { fetchTail } from './tail/fetch-tail.js'
export { shareWith } from './thread.js'
export { appendAll } from './turn/append.js'
export { recordsOfCommit } from './turn/demands.js'
export { stateOfHandle } from './turn/thread-state.js'
