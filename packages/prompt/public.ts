export type {
  AttachmentPart,
  Message,
  Part,
  TextPart,
  ThinkingPart,
  ThreadMessage,
  ToolCallPart,
  ToolDefinition,
  ToolResultPart,
  TurnMessage,
} from './message.js'
export { type Rendered, type RenderOptions, render } from './render.js'
export { type CountTokens, estimateTokens } from './tokens.js'
export type * from './types.js'
