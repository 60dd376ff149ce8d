import { createAnthropic } from '@ai-sdk/anthropic'
import { createAssistant } from 'factweave/ai-sdk'
import { z } from 'zod'

globalThis.AI_SDK_LOG_WARNINGS = false

/** An assistant whose two tools must not run twice. `run` gets the name of each. */
export function shopAssistant(baseURL, run) {
  const tool = (name) => ({ description: 'A tool.', inputSchema: z.object({}), execute: () => run(name) })
  const model = createAnthropic({ baseURL, apiKey: 'none' })('claude-sonnet-4-5')
  return createAssistant({ model, titles: false, leaseMs: 3000, tools: { charge: tool('charge'), ship: tool('ship') } })
}
