// The provider formats go into the official SDKs with no cast.
import type Anthropic from '@anthropic-ai/sdk'
import type { GoogleGenAI } from '@google/genai'
import { defineSchema, fact, type Memory } from 'factweave'
import {
  compareUsage,
  fromAnthropic,
  fromGemini,
  fromOpenAI,
  openThread,
  render,
  toAnthropic,
  toGemini,
  toOpenAI,
  toOpenAIResponses,
} from 'factweave/prompt'
import type OpenAI from 'openai'
import { z } from 'zod'

const schema = defineSchema({ city: fact(z.string()) })
const own = defineSchema({ topic: fact(z.string()) })

export async function send(memory: Memory<typeof schema>, anthropic: Anthropic, openai: OpenAI, google: GoogleGenAI) {
  const thread = openThread(memory, 'chat', { schema: own, shared: [memory] })
  thread.append({ role: 'user', content: 'I live in Lisbon' }, { facts: (tx) => tx.set('city', 'Lisbon') })
  thread.facts.set('topic', 'moving')
  // @ts-expect-error The thread's schema has no such key.
  thread.facts.set('city', 'Porto')
  const turn = await thread.prepare({ instructions: render(memory.pin()).text })
  turn.view.get('city') satisfies string | undefined

  const reply = await anthropic.messages.create({ model: 'model', max_tokens: 1, ...toAnthropic(turn) })
  thread.append(fromAnthropic(reply))
  thread.append(fromOpenAI(await openai.chat.completions.create({ model: 'model', ...toOpenAI(turn) })))
  thread.append(fromOpenAI(await openai.responses.create({ model: 'model', ...toOpenAIResponses(turn) })))
  thread.append(fromGemini(await google.models.generateContent({ model: 'model', ...toGemini(turn) })))
  return compareUsage(turn, reply.usage)
}
