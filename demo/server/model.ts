import type { Part } from 'factweave/prompt'
import { z } from 'zod'
import type { ModelSettings } from './settings.js'

const TIMEOUT_MS = 60_000
const MOST_OUTPUT_TOKENS = 1024

const call = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) })
const message = z.object({ content: z.string().nullish(), tool_calls: z.array(call).nullish() })
const openAIReply = z
  .object({ choices: z.tuple([z.object({ message })], z.unknown()) })
  .transform(({ choices: [{ message }] }): Part[] => [
    ...(message.content ? [{ type: 'text' as const, text: message.content }] : []),
    ...(message.tool_calls ?? []).map(({ id, function: { name, arguments: input } }) => ({
      type: 'tool-call' as const,
      ...{ id, name, input },
    })),
  ])

const block = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z
    .object({ type: z.literal('tool_use'), id: z.string(), name: z.string(), input: z.unknown() })
    .transform((use) => ({ ...use, type: 'tool-call' as const })),
  z
    .object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string() })
    .transform(({ type, thinking: text, signature }) => ({ type, text, signature })),
])
const anthropicReply = z.object({ content: z.array(block) }).transform(({ content }): Part[] => content)

/** Sends a request that the page built, with the key and the model's name, which only the server has. */
export async function askModel({ format, url, name, key }: ModelSettings, request: object): Promise<Part[]> {
  const isAnthropic = format === 'anthropic'
  const credentials: Record<string, string> = isAnthropic
    ? { 'x-api-key': key ?? '', 'anthropic-version': '2023-06-01' }
    : { ...(key && { authorization: `Bearer ${key}` }) }
  const response = await fetch(`${url}/${isAnthropic ? 'messages' : 'chat/completions'}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...credentials },
    body: JSON.stringify({ ...request, model: name, ...(isAnthropic && { max_tokens: MOST_OUTPUT_TOKENS }) }),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error(`The model at ${new URL(url).host} did not answer.`)
  })
  if (!response.ok) {
    // A provider's error may quote the key, so it goes to the terminal and not to the page.
    const text = await response.text()
    console.error(`The model answered ${response.status}: ${(key ? text.replaceAll(key, '…') : text).slice(0, 500)}`)
    throw new Error(`The model answered with status ${response.status}. The terminal has its reason.`)
  }
  const parts = (isAnthropic ? anthropicReply : openAIReply).safeParse(await response.json().catch(() => {})).data
  if (!parts?.length) throw new Error('The model sent no reply that the demo can read.')
  return parts
}
