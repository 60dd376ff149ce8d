import { serve } from './server/serve.js'
import { settingsIn } from './server/settings.js'
import { buildSite } from './server/site.js'

try {
  const settings = settingsIn(process.env)
  const { url, stop } = await serve(settings, await buildSite(settings.model))
  // The handlers stay: under npm, one Ctrl+C arrives more than once.
  const stopping = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve))
  const assistant =
    settings.model?.name ?? 'a rule-based stand-in (set FACTWEAVE_MODEL_KEY or FACTWEAVE_MODEL_URL for a model)'
  console.log(
    `\n  The factweave demo is at ${url}\n\n  Assistant: ${assistant}\n  Data: ${settings.data}\n  Ctrl+C stops it.\n`,
  )
  await stopping
  await stop()
  // A model may still be answering a page that can no longer hear it.
  process.exit()
} catch (error) {
  console.error(`error: ${(error as Error).message}`)
  process.exitCode = 1
}
