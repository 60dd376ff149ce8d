import { type FeatureExtractionPipeline, pipeline } from '@huggingface/transformers'
import type { Embed } from '../../agent/search/index.js'
import { checkFields, checkName } from '../../core/index.js'

export interface LocalEmbedderOptions {
  /** A model on Hugging Face that has ONNX weights, or a folder that holds one. Default `Xenova/all-MiniLM-L6-v2`. */
  model?: string | undefined
  /** Which of the model's weights to load. Default `q8`, which for the default model is 23 MB. */
  dtype?: 'fp32' | 'fp16' | 'q8' | 'q4' | undefined
  /** As the model's card says. Default `mean`. */
  pooling?: 'mean' | 'cls' | 'last_token' | undefined
  /** Default: the CPU in Node, and WebAssembly in a browser. */
  device?: 'cpu' | 'wasm' | 'webgpu' | undefined
  /** The most threads for one text. Default: ONNX Runtime's. */
  threads?: number | undefined
}

/** WebAssembly runs on the page's own thread, which gets a turn after this long. */
const SLICE_MS = 50

/** Embeds in this process, with Transformers.js. The first call downloads the model, unless it is cached. */
export function localEmbedder(options: LocalEmbedderOptions = {}): Embed {
  checkFields(options, ['model', 'dtype', 'pooling', 'device', 'threads'], "localEmbedder()'s options")
  const { model = 'Xenova/all-MiniLM-L6-v2', dtype = 'q8', pooling = 'mean', device, threads } = options
  checkName(model, 'model')
  let loading: Promise<FeatureExtractionPipeline> | undefined
  const load = () =>
    pipeline('feature-extraction', model, {
      dtype,
      ...(device && { device }),
      ...(threads && { session_options: { intraOpNumThreads: threads, interOpNumThreads: 1 } }),
    }).catch((error: unknown) => {
      loading = undefined
      throw error
    })
  const embed: Embed = async (texts, { signal }) => {
    loading ??= load()
    const extract = await loading
    const vectors: Float32Array[] = []
    let sliceBegan = Date.now()
    // One at a time: in a batch, a quantised model's vector for a text depends on the texts beside it.
    for (const text of texts) {
      if (Date.now() - sliceBegan > SLICE_MS) {
        await new Promise((resolve) => setTimeout(resolve))
        sliceBegan = Date.now()
      }
      signal.throwIfAborted()
      vectors.push(Float32Array.from((await extract(text, { pooling })).data as ArrayLike<number>))
    }
    return vectors
  }
  return Object.assign(embed, { model: `${model}:${dtype}:${pooling}` })
}
