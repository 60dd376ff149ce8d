import { once } from 'node:events'
import { createReadStream, existsSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { env } from '@huggingface/transformers'
import { expect, test } from '@playwright/test'
import { localEmbedder } from '../../packages/integrations/transformers/public.js'
import { bundleIn, withPortableBuild } from '../support/browser-bundle.js'

const ALLERGY = 'I am allergic to shellfish'
const FOLDERS = {
  models: env.cacheDir,
  onnx: fileURLToPath(new URL('../../node_modules/onnxruntime-web/dist', import.meta.url)),
}

/** Serves the page, the model from the cache that Node has filled, and ONNX Runtime. */
async function serve() {
  const source = readFileSync(new URL('embedder-page.js', import.meta.url), 'utf8')
  const { outputFiles } = await withPortableBuild((app) => bundleIn(app, source, { format: 'esm', minify: false }))
  const site = createServer(({ url }, response) => {
    const [, folder, ...rest] = new URL(url, 'http://127.0.0.1').pathname.split('/')
    const file = FOLDERS[folder] && join(FOLDERS[folder], ...rest)
    if (/\.m?js$/.test(url)) response.setHeader('content-type', 'text/javascript')
    if (url === '/')
      response.setHeader('content-type', 'text/html').end('<script type="module" src="/app.js"></script>')
    else if (url === '/app.js') response.end(outputFiles[0].text)
    else if (file && existsSync(file)) createReadStream(file).pipe(response)
    else response.writeHead(404).end()
  })
  await once(site.listen(0, '127.0.0.1'), 'listening')
  return site
}

const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0)

test('localEmbedder recalls by meaning in a page, with the vectors that Node gives', async ({ page }) => {
  test.slow()
  const [[inNode], site] = await Promise.all([localEmbedder({ threads: 1 })([ALLERGY], new AbortController()), serve()])
  const uncaught = []
  page.on('pageerror', (error) => uncaught.push(error.stack))
  try {
    await page.goto(`http://127.0.0.1:${site.address().port}`)
    const inPage = await page.evaluate((text) => app.vectorOf(text), ALLERGY)
    // Both are stored under one model's name.
    expect(dot(inPage, inNode) / Math.sqrt(dot(inPage, inPage) * dot(inNode, inNode))).toBeGreaterThan(0.98)

    const question = 'Which seafood restaurant should we book?'
    const ask = (...given) => page.evaluate((parameters) => app.ask(...parameters), given)
    expect((await ask(question, [ALLERGY, 'I drive an electric car'])).recalled).toEqual([ALLERGY])
    expect(await ask(question)).toEqual({ recalled: [ALLERGY], embedded: [question] })
    expect((await ask('How do I sort a list in Python?')).recalled).toEqual([])
    expect(await page.evaluate(() => app.interrupt())).toBe('interrupted')
    expect(uncaught).toEqual([])
  } finally {
    site.close().closeAllConnections()
  }
})
