export { type Assistant, createAssistant, type ServeOptions } from './assistant/assistant.js'
export type { AssistantOptions, Persona, TurnContext, TurnSettings } from './assistant/options.js'
export type { Answered } from './assistant/turn.js'
export { type CallOptions, type PreparedCall, prepareCall } from './prepare-call.js'
