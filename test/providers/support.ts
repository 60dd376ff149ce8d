import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock'
import { createAnthropic } from '@ai-sdk/anthropic'
import { createDeepSeek } from '@ai-sdk/deepseek'
import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { createMistral } from '@ai-sdk/mistral'
import { createOpenAI } from '@ai-sdk/openai'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { createXai } from '@ai-sdk/xai'
import * as ai6 from 'ai'
import { prepareCall } from 'factweave/ai-sdk'
import {
  fromAnthropic,
  fromGemini,
  fromOpenAI,
  toAnthropic,
  toGemini,
  toOpenAI,
  toOpenAIResponses,
} from 'factweave/prompt'

globalThis.AI_SDK_LOG_WARNINGS = false

export const bedrock = ({ baseURL }, id = 'us.anthropic.claude-sonnet-4-5-20250929-v1:0') =>
  createAmazonBedrock({ baseURL, region: 'us-east-1', apiKey: 'none' })(id)

const chat = (provider, model) => ({
  model,
  path: `/${provider}/v1/chat/completions`,
  to: (turn) => toOpenAI(turn, { provider }),
  from: (response) => fromOpenAI(response, { provider }),
})

/** Each API: its model in the AI SDK, and its path and formats for a native request. */
export const APIS = {
  anthropic: {
    model: (mock) => createAnthropic(mock)('claude-sonnet-4-5'),
    path: '/v1/messages',
    to: toAnthropic,
    from: fromAnthropic,
  },
  'openai-responses': {
    model: (mock) => createOpenAI(mock)('gpt-5'),
    path: '/v1/responses',
    to: toOpenAIResponses,
    from: fromOpenAI,
  },
  gemini: {
    model: (mock) => createGoogleGenerativeAI(mock)('gemini-3-pro-preview'),
    path: '/v1/models/gemini:generateContent',
    to: toGemini,
    from: fromGemini,
  },
  'openai-chat': chat('openai', (mock) => createOpenAI(mock).chat('gpt-4o')),
  deepseek: chat('deepseek', (mock) => createDeepSeek(mock.at('deepseek'))('deepseek-reasoner')),
  mistral: chat('mistral', (mock, id = 'magistral-medium-latest') => createMistral(mock.at('mistral'))(id)),
  'xai-chat': chat('xai', (mock) => createXai(mock.at('xai')).chat('grok-4')),
  'google-chat': chat('google', (mock) =>
    createOpenAICompatible({ ...mock.at('google'), name: 'studio' })('gemini-3-pro'),
  ),
  bedrock: { model: bedrock },
}

/** Posts a turn in an API's own format, and gives the reply as a message. */
export async function sendNatively(mock, api, turn) {
  const { path, to, from } = APIS[api]
  const response = await fetch(new URL(path, mock.baseURL), { method: 'POST', body: JSON.stringify(to(turn)) })
  const body = await response.json()
  if (!response.ok) throw new Error(`${api} refused: ${body.message}`)
  return from(body)
}

/** One call of the AI SDK. It gives the messages that the call added. */
export async function generate(options, isStream = false, ai = ai6) {
  if (!isStream) return (await ai.generateText({ maxRetries: 0, ...options })).response.messages
  const result = ai.streamText({ maxRetries: 0, ...options, onError() {} })
  for await (const part of result.fullStream) if (part.type === 'error') throw part.error
  return (await result.response).messages
}

export const sendThroughSdk = async (model, thread, options = {}, more = {}) =>
  generate({ model, ...(await prepareCall(thread, options)), ...more })

export const anyInput = ai6.jsonSchema({ type: 'object', properties: {} })
export const sdkTool = (execute?, more = {}) =>
  ai6.tool({ description: 'Looks a thing up.', inputSchema: anyInput, execute, ...more })
