import { fromAnthropic, fromOpenAI, type Message } from 'factweave/prompt'
import type { ModelSettings } from './settings.js'

const TIMEOUT_MS = 60_000
const MOST_OUTPUT_TOKENS = 1024

/** Sends a request that the page built, with the key and the model's name, which only the server has. */
export async function askModel({ format, url, name, key }: ModelSettings, request: object): Promise<Message> {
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
  try {
    return (isAnthropic ? fromAnthropic : fromOpenAI)(await response.json())
  } catch {
    throw new Error('The model sent no reply that the demo can read.')
  }
}
