export { compareUsage, type UsageOptions, type UsageReport } from './diagnostics/compare-usage.js'
export { explainMiss, type Miss } from './diagnostics/explain-miss.js'
export { explainReply } from './diagnostics/reply/explain-reply.js'
export type { ReplyExplanation, ShownFact } from './diagnostics/reply/types.js'
export { loadFile } from './files/read.js'
export { listThreads, loadThreads, type ThreadInfo } from './list/pages.js'
export { startReply } from './live/reply.js'
export type * from './live/types.js'
export { loadThread } from './load-thread.js'
export type {
  AttachmentPart,
  Message,
  Part,
  StoredFile,
  TextPart,
  ThinkingPart,
  ThreadMessage,
  ToolCallPart,
  ToolDefinition,
  ToolResultPart,
  TurnMessage,
} from './messages/message.js'
export { textOf } from './messages/message.js'
export { subjectOf } from './messages/subject-of.js'
export { type AnthropicRequest, toAnthropic } from './providers/anthropic.js'
export { type GeminiRequest, toGemini } from './providers/gemini.js'
export { type ChatProvider, type OpenAIOptions, type OpenAIRequest, toOpenAI } from './providers/openai.js'
export { type OpenAIResponsesRequest, toOpenAIResponses } from './providers/openai-responses.js'
export { fromAnthropic, fromGemini, fromOpenAI } from './providers/replies.js'
export { toText } from './providers/text.js'
export { type Rendered, type RenderOptions, render } from './render/render.js'
export { type CountTokens, estimateTokens } from './render/tokens.js'
export type { Request as TurnRequest } from './repair/repair.js'
export { openThread } from './thread.js'
export type * from './types.js'
