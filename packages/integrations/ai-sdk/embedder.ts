import { type EmbeddingModel, embedMany } from 'ai'
import type { Embed } from '../../agent/search/index.js'
import { canonicalJson, checkFields, fail, hashText, type Json } from '../../core/index.js'

export interface EmbedderOptions {
  /** As for the AI SDK's `embedMany`. Vectors that were made with other options are not reused. */
  providerOptions?: Record<string, Record<string, Json>> | undefined
}

/** Makes an `embed` function of any AI SDK embedding model. */
export function embedder(model: EmbeddingModel, options: EmbedderOptions = {}): Embed {
  checkFields(options, ['providerOptions'], "embedder()'s options")
  if (typeof model !== 'string' && typeof model?.doEmbed !== 'function')
    fail('invalid_argument', "embedder() takes an embedding model, such as openai.embedding('text-embedding-3-small').")
  const providerOptions = options.providerOptions as Parameters<typeof embedMany>[0]['providerOptions']
  const name = typeof model === 'string' ? model : `${model.provider}/${model.modelId}`
  const variant = options.providerOptions ? `:${hashText(canonicalJson(options.providerOptions)).slice(0, 8)}` : ''
  const embed: Embed = async (values, { signal }) =>
    (await embedMany({ model, values, providerOptions, abortSignal: signal })).embeddings
  return Object.assign(embed, { model: name + variant })
}
