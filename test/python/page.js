// A chat in a browser. It builds its own requests, from its own replica.
import { defineSchema, fact, openMemory } from 'factweave'
import {
  fromAnthropic,
  fromOpenAI,
  loadThread,
  textOf,
  toAnthropic,
  toOpenAI,
  toOpenAIResponses,
} from 'factweave/prompt'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import * as z from 'zod'

const schema = defineSchema({ city: fact(z.string()), table: fact(z.string()) })
const FORMATS = {
  anthropic: ['messages', toAnthropic, fromAnthropic],
  openai: ['chat/completions', toOpenAI, fromOpenAI],
  'openai-responses': ['responses', toOpenAIResponses, fromOpenAI],
}

export let memory
let thread

export async function open(options) {
  memory = await openMemory({ schema, source: 'stated', storage: indexedDbStorage(), ...options })
  thread = await loadThread(memory, 'chat')
}

export async function ask(question) {
  await thread.ask(question).receipt.synced()
}

/** `callModel` is the test's, as a provider takes no calls from a page. */
export async function answerHere(question, format, prompt) {
  const [path, to, from] = FORMATS[format]
  thread.append({ role: 'user', content: question })
  const request = to(await thread.prepare(prompt))
  thread.append(from(await callModel(path, { model: 'm', max_tokens: 100, ...request })))
  await memory.sync()
}

export const said = () => thread.messages.map(textOf).filter(Boolean)
