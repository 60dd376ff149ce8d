import { resolve } from 'node:path'

export interface ModelSettings {
  readonly format: 'openai' | 'anthropic'
  readonly url: string
  readonly name: string
  readonly key: string | undefined
}

export interface Settings {
  /** Undefined: the default, or any free port if that is busy. */
  readonly port: number | undefined
  readonly data: string
  readonly model: ModelSettings | undefined
}

const PROVIDERS = {
  openai: { url: 'https://api.openai.com/v1', name: 'gpt-4o-mini' },
  anthropic: { url: 'https://api.anthropic.com/v1', name: 'claude-haiku-4-5' },
}

/** The names are the demo's own, so that it never spends a key that just happens to be in the shell. */
function modelIn(env: NodeJS.ProcessEnv): ModelSettings | undefined {
  const { FACTWEAVE_MODEL: name, FACTWEAVE_MODEL_KEY: key, FACTWEAVE_MODEL_URL: url } = env
  if (!key && !url) {
    if (name) throw new Error('FACTWEAVE_MODEL needs FACTWEAVE_MODEL_KEY or FACTWEAVE_MODEL_URL too.')
    return undefined
  }
  if (url && !(URL.canParse(url) && /^https?:\/\/[^@]+$/.test(url)))
    throw new Error('FACTWEAVE_MODEL_URL must be an address with no password, such as http://127.0.0.1:11434/v1.')
  if (key && !/^[!-~]+$/.test(key)) throw new Error('FACTWEAVE_MODEL_KEY has a space or a character outside ASCII.')
  const format = key?.startsWith('sk-ant-') ? 'anthropic' : 'openai'
  const defaults = PROVIDERS[format]
  return { format, key: key || undefined, name: name || defaults.name, url: (url || defaults.url).replace(/\/+$/, '') }
}

export function settingsIn(env: NodeJS.ProcessEnv): Settings {
  const { PORT } = env
  if (PORT && !(/^\d+$/.test(PORT) && Number(PORT) <= 65535))
    throw new Error(`PORT is ${JSON.stringify(PORT)}; give a number from 0 to 65535.`)
  return {
    port: PORT ? Number(PORT) : undefined,
    data: resolve(env.FACTWEAVE_DATA || '.factweave'),
    model: modelIn(env),
  }
}
