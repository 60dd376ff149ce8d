import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { APICallError, RetryError } from 'ai'
import type { AssistantOptions } from 'factweave/ai-sdk'
import type { ModelSettings } from './settings.js'

const SILENCE_MS = 30_000
const REQUEST_MS = 120_000
const MOST_OUTPUT_TOKENS = 1024

/** A provider's error may quote the key, so a device is told only its status. */
function describeError(error: unknown): string {
  const cause = RetryError.isInstance(error) ? error.lastError : error
  const status = APICallError.isInstance(cause) ? cause.statusCode : undefined
  return `${status ? `The model answered with status ${status}.` : 'The model did not answer.'} The terminal has the reason.`
}

/** What takes the place of the stand-in's options. */
export function modelOptions({ format, url, name, key = '' }: ModelSettings): Partial<AssistantOptions> {
  // Even an empty key keeps the SDK from reading another program's from the environment.
  const provider = { baseURL: url, apiKey: key }
  return {
    model: format === 'anthropic' ? createAnthropic(provider)(name) : createOpenAI(provider).chat(name),
    settings: {
      maxOutputTokens: MOST_OUTPUT_TOKENS,
      maxRetries: 1,
      timeout: { chunkMs: SILENCE_MS, totalMs: REQUEST_MS },
    },
    learning: {},
    describeError,
  }
}
