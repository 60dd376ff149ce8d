// A few rules behind the AI SDK's model interface, for when there is no key. The assistant cannot tell it from a model.

import { wordsIn } from '../words.js'
import { callsFor } from './calls.js'
import { replyTo } from './reply.js'
import { type Model, type Prompt, readRequest } from './request.js'

type StreamPart = Awaited<ReturnType<Model['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never

export class StandInFailure extends Error {}

/** Slow enough to watch, and a long reply slow enough to stop. */
const WORD_MS = { short: 20, long: 70 }
const LONG_WORDS = 40
const TITLE_WORDS = 5
const NO_USAGE = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
}

const ending = (unified: 'stop' | 'tool-calls') => ({ finishReason: { unified, raw: undefined }, usage: NO_USAGE })

async function* speak(text: string): AsyncGenerator<StreamPart> {
  const words = text.split(/(?<=\s)/)
  const pause = words.length > LONG_WORDS ? WORD_MS.long : WORD_MS.short
  yield { type: 'text-start', id: 'text' }
  for (const delta of words) {
    await new Promise((resolve) => setTimeout(resolve, pause))
    yield { type: 'text-delta', id: 'text', delta }
  }
  yield { type: 'text-end', id: 'text' }
  yield { type: 'finish', ...ending('stop') }
}

/** First the tools. The reply is worded in the next request, which has their results. */
async function* respond(prompt: Prompt): AsyncGenerator<StreamPart> {
  const request = readRequest(prompt)
  const calls = request.unread.flatMap((message) => callsFor(message, request.facts))
  if (!calls.length) return yield* speak(replyTo(request))
  // If a device and the server both answer one question, equal ids make their calls count once.
  for (const [index, { name, input }] of calls.entries())
    yield {
      type: 'tool-call',
      toolCallId: `rule_${prompt.length}_${index}`,
      toolName: name,
      input: JSON.stringify(input),
    }
  yield { type: 'finish', ...ending('tool-calls') }
}

function streamOf(parts: AsyncGenerator<StreamPart>, signal: AbortSignal | undefined): ReadableStream<StreamPart> {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await parts.next()
      signal?.throwIfAborted()
      if (done) controller.close()
      else controller.enqueue(value)
    },
  })
}

/** The assistant's side jobs: a title is the first words of the chat, and a summary is beyond rules. */
function sideJob([system, user]: Prompt): string {
  if (system?.role !== 'system' || !/\btitle\b/.test(system.content)) return 'The user and the assistant talked.'
  const [part] = user?.role === 'user' ? user.content : []
  const [, first = '""'] = /^user: (".*")$/m.exec(part?.type === 'text' ? part.text : '') ?? []
  const words = wordsIn(String(JSON.parse(first)).replace(/^\[image.*\]$/m, ''))
  return (
    words.slice(0, TITLE_WORDS).join(' ').replace(/[.,]$/, '') + (words.length > TITLE_WORDS ? '…' : '') || 'A picture'
  )
}

const untilAborted = (signal: AbortSignal | undefined) =>
  new Promise<never>((_, reject) => {
    signal?.throwIfAborted()
    signal?.addEventListener('abort', () => reject(signal.reason))
  })

/** "Pretend to fail" and "Pretend to hang" do so on the first try, so that Stop and Retry can be tried with no key. */
export function standIn(): Model {
  const pretended = new Set<string>()
  return {
    specificationVersion: 'v3',
    provider: 'factweave-demo',
    modelId: 'stand-in',
    supportedUrls: {},
    doGenerate: async ({ prompt }) => ({
      content: [{ type: 'text', text: sideJob(prompt) }],
      ...ending('stop'),
      warnings: [],
    }),
    async doStream({ prompt, abortSignal }) {
      const act = /^pretend to (fail|hang)/i.exec(readRequest(prompt).said.at(-1)?.text ?? '')?.[1]?.toLowerCase()
      if (!act) return { stream: streamOf(respond(prompt), abortSignal) }
      const question = `${prompt.length} ${JSON.stringify(prompt.at(-1)?.content)}`
      if (pretended.delete(question)) return { stream: streamOf(speak('This time it worked.'), abortSignal) }
      pretended.add(question)
      if (act === 'hang') await untilAborted(abortSignal)
      throw new StandInFailure('The stand-in failed, as you asked.')
    },
  }
}
