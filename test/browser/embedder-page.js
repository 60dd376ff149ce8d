import { env } from '@huggingface/transformers'
import { defineSchema, openMemory } from 'factweave'
import { note, observe } from 'factweave/agent'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { localEmbedder } from 'factweave/transformers'

env.remoteHost = `${location.origin}/models/`
env.remotePathTemplate = '{model}/'
env.backends.onnx.wasm.wasmPaths = {
  mjs: `${location.origin}/onnx/ort-wasm-simd-threaded.asyncify.mjs`,
  wasm: `${location.origin}/onnx/ort-wasm-simd-threaded.asyncify.wasm`,
}

const model = localEmbedder()
const embedded = []
const embed = Object.assign(
  (texts, options) => {
    embedded.push(...texts)
    return model(texts, options)
  },
  { model: model.model },
)

window.app = {
  vectorOf: async (text) => [...(await model([text], { signal: new AbortController().signal }))[0]],

  /** Adds the notes to the stored memory, and gives what the question recalls and what that embedded. */
  async ask(question, notes = []) {
    const memory = await openMemory({
      schema: defineSchema({}),
      space: 'page',
      source: 'stated',
      storage: indexedDbStorage(),
    })
    for (const text of notes) note(memory, text)
    const hits = await observe(memory, question, { embed })
    await memory.close()
    return { recalled: hits.map(({ text }) => text), embedded: embedded.splice(0) }
  },

  /** A timer can stop a long batch only if the page's thread gets a turn. */
  interrupt() {
    const controller = new AbortController()
    setTimeout(() => controller.abort(new Error('interrupted')))
    return model(Array(200).fill('One of many texts'), controller).then(
      () => 'finished',
      ({ message }) => message,
    )
  },
}
