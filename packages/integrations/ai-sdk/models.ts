// Which provider's rules hold for a model of the AI SDK.

import type { ModelMessage } from 'ai'
import {
  ANTHROPIC,
  type AttachmentPart,
  BEDROCK,
  cameThroughSdk,
  chat,
  GEMINI,
  RESPONSES,
  type Target,
} from '../../prompt/index.js'

export type ProviderOptions = NonNullable<ModelMessage['providerOptions']>

/** As `prepareStep` is given it. Text is the id of a model at Vercel's gateway. */
export type Model = string | { readonly provider: string; readonly modelId: string }

export interface SdkTarget extends Target {
  /** Whether a call's signature is to go with it. */
  readonly takesSignatures?: boolean
  /** Whether a user may attach this. The SDK's provider throws at any other file. */
  readonly takesFile?: ((file: AttachmentPart) => boolean) | undefined
  /** Unless the app gives its own: what marks the end of a cached prefix, and the roles that may have it. */
  readonly cachePoint?: { readonly options: ProviderOptions; readonly roles?: readonly string[] } | undefined
}

const CACHE_CONTROL = { options: { anthropic: { cacheControl: { type: 'ephemeral' } } } }
const CACHE_POINT = { options: { bedrock: { cachePoint: { type: 'default' } } } }

const UNKNOWN: SdkTarget = { isSdk: true, holdsServerCalls: true, takesSignatures: true, cachePoint: CACHE_CONTROL }
/** Before the model is known: what suits Claude, and any other takes. */
const ANY: SdkTarget = { ...UNKNOWN, ids: 'plain' }

/** The SDK works out a type that is given only by its kind, such as `image`. */
const ofType = (pattern: RegExp) => (file: AttachmentPart) =>
  /^\w+(\/\*)?$/.test(file.mediaType) || pattern.test(file.mediaType)
const isImageOrPdf = ofType(/^(image\/|application\/pdf$)/)

/** Any file may go by its URL, and an option of the SDK's lets the app's own pass. */
const isResponsesFile = (file: AttachmentPart) =>
  isImageOrPdf(file) || /^https?:/.test(file.url) || cameThroughSdk(file)

/** Mistral, Magistral, Pixtral and the rest of that family. */
const isMistrals = (modelId: string) => /tral/.test(modelId)

/** A model that has no cache refuses a cache point, and Nova refuses one beside a tool's result. */
function bedrock(modelId: string): Omit<SdkTarget, 'isSdk'> {
  const nova = /amazon\.nova/.test(modelId) ? { ...CACHE_POINT, roles: ['system', 'user'] } : undefined
  return {
    ...BEDROCK,
    ...(isMistrals(modelId) && { ids: 'short' }),
    takesFile: ofType(
      /^(image\/(jpeg|png|gif|webp)|text\/(csv|html|plain|markdown)|application\/(pdf|msword|vnd\.(ms-excel|openxml)))/,
    ),
    cachePoint: /anthropic|claude/.test(modelId) ? CACHE_POINT : nova,
  }
}

const CHAT_FILES = new Map([
  ['openai', ofType(/^(image\/|audio\/(wav|mp3|mpeg)$|application\/pdf$)/)],
  ['mistral', isImageOrPdf],
  ['xai', ofType(/^image\//)],
])

/** Only the limits that are known to hold there, as some models need their own call ids back. */
function chatAt(name: string, modelId: string): SdkTarget {
  const isOpenAI = name === 'openai' || name === 'azure'
  const rules = chat(isOpenAI ? undefined : name)
  const isGemini = /gemini/.test(modelId)
  return {
    ...(isOpenAI || (name === 'mistral' && isMistrals(modelId))
      ? rules
      : { provider: rules.provider, wantsTextOutput: true }),
    takesSignatures: isGemini,
    wantsSignature: isGemini && !/gemini-[12]/.test(modelId) && name !== 'openrouter',
    takesFile: CHAT_FILES.get(isOpenAI ? 'openai' : name),
    cachePoint: CACHE_CONTROL,
  }
}

function rulesOf(provider: string, modelId: string): SdkTarget {
  const [name = '', ...rest] = provider.split('.')
  const api = rest.pop()
  const maker = name === 'gateway' ? modelId.split('/')[0] : undefined
  if (api === 'messages' || maker === 'anthropic')
    return { ...ANTHROPIC, takesFile: ofType(/^(image\/|application\/pdf$|text\/plain$)/), cachePoint: CACHE_CONTROL }
  if (name === 'amazon-bedrock') return bedrock(modelId)
  // Google's provider signs a foreign call itself, for the models that need that.
  if (/^google\.(generative-ai|vertex)/.test(provider) || maker === 'google')
    return { ...GEMINI, wantsSignature: false, takesSignatures: true }
  if (name === 'xai' && api === 'responses') return { provider: 'xai' }
  if (api === 'responses' || maker === 'openai')
    return {
      ...RESPONSES,
      ids: 64,
      takesFile: isResponsesFile,
      provider: provider.includes('azure') ? 'azure' : 'openai',
    }
  if (api === 'chat') return chatAt(name, modelId)
  return /claude/.test(modelId) ? ANY : UNKNOWN
}

export function targetOf(model: Model | undefined): SdkTarget {
  if (!model) return ANY
  const { provider, modelId } = typeof model === 'string' ? { provider: 'gateway', modelId: model } : model
  return { ...rulesOf(provider, modelId), isSdk: true }
}
