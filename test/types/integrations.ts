// A prepared call fits the AI SDK, and the memory tool's handlers fit both SDKs, with no cast.
import { anthropic } from '@ai-sdk/anthropic'
import { betaMemoryTool } from '@anthropic-ai/sdk/helpers/beta/memory'
import { generateText, type LanguageModel, streamText, tool } from 'ai'
import { defineSchema, fact, openMemory } from 'factweave'
import { createAgent } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { skillsBlock } from 'factweave/folder'
import { memoryToolHandlers } from 'factweave/memory-tool'
import { openThread } from 'factweave/prompt'
import { z } from 'zod'

declare const model: LanguageModel

const memory = await openMemory({ schema: defineSchema({ city: fact(z.string()) }), space: 'u1' })
const agent = createAgent(memory, { blocks: { skills: skillsBlock(memory) } })
const tools = { add: tool({ inputSchema: z.object({ n: z.number() }), execute: async ({ n }) => n + 1 }) }

await generateText({ model, ...(await prepareCall(openThread(memory, 'chat'), { agent, tools })) })
streamText({ model, ...(await prepareCall(openThread(memory, 'chat'), { messages: [] })) })
betaMemoryTool(memoryToolHandlers(memory))
anthropic.tools.memory_20250818({ execute: memoryToolHandlers(memory).execute })
