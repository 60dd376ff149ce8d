export { type Agent, type AgentOptions, createAgent, type ToolCall, type ToolResult } from './agent.js'
export type { ToolName } from './call.js'
