// The Python client beside the providers' Python SDKs, which talk to the loopback mock.
import { execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { chromium } from '@playwright/test'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { promptOf, startProvider } from '../integrations/provider-mock.js'
import { findChromium } from '../setup/chromium.mjs'
import { PACKAGE, setUpPython } from '../setup/python.mjs'
import { browserBundle } from '../support/browser-bundle.js'
import { startServer } from '../support/server.js'

const SLOW = { timeout: 240_000 }
const here = (path) => join(PACKAGE, '../../test/python', path)
let python: string

beforeAll(() => {
  python = setUpPython()
  execFileSync(process.execPath, [here('../setup/browser.mjs')], { stdio: 'inherit' })
}, 600_000)

/** Anthropic names each event of a stream, and its Python SDK skips those with no name. The mock sends none. */
async function withNamedEvents(baseURL: string) {
  const relay = createServer(async (request, response) => {
    const answer = await fetch(new URL(request.url, baseURL), { method: 'POST', body: await text(request) })
    const name = (line, data) => `event: ${JSON.parse(data).type}\n${line}`
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? 'application/json' })
    response.end((await answer.text()).replace(/^data: (.*)$/gm, name))
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => relay.close().closeAllConnections())
  return `http://127.0.0.1:${relay.address().port}`
}

/** A server and a mock, and the environment that points Python at them and at nothing else. */
async function start(script) {
  const { url, token, errors } = await startServer({ auth: true })
  onTestFinished(() => expect(errors).toEqual([]))
  const provider = await startProvider(script)
  const env = {
    PATH: process.env.PATH,
    SYSTEMROOT: process.env.SYSTEMROOT,
    PYTHONPATH: join(PACKAGE, 'src'),
    PYTHONUTF8: '1',
    FACTWEAVE_URL: url,
    FACTWEAVE_TOKEN: await token({ actor: 'assistant', erase: true }),
    ANTHROPIC_BASE_URL: await withNamedEvents(provider.baseURL),
    ANTHROPIC_API_KEY: provider.apiKey,
    OPENAI_BASE_URL: provider.baseURL,
    OPENAI_API_KEY: provider.apiKey,
  }
  return { url, token, provider, env }
}

async function openChat(options, { baseURL }) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic'] })
  onTestFinished(() => browser.close())
  const page = await browser.newPage()
  await page.exposeFunction('callModel', async (path, request) => {
    const response = await fetch(`${baseURL}/${path}`, { method: 'POST', body: JSON.stringify(request) })
    return response.json()
  })
  // Any page of the server's gives the script an origin.
  await page.goto(`${options.url.replace('ws', 'http')}/healthz`)
  await page.addScriptTag({ content: await browserBundle(new URL('page.js', import.meta.url)) })
  await page.evaluate((given) => app.open(given), options)
  return page
}

/** Returns what has the agent answer one turn. */
function startAgent(args, env) {
  const agent = spawn(python, [here('agent.py'), ...args], { env, stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => void agent.kill())
  const lines = createInterface(agent.stdout)[Symbol.asyncIterator]()
  return async (format, how) => {
    agent.stdin.write(`${format} ${how}\n`)
    expect((await lines.next()).value).toBe('done')
  }
}

test(
  'a thread alternates between a browser and Python, and each request extends the last for its provider',
  SLOW,
  async () => {
    const space = 'Zoë/50%'
    const inputSchema = { type: 'object', properties: { place: { type: 'string' } }, required: ['place'] }
    const prompt = { instructions: 'Be brief.', tools: [{ name: 'book', description: 'Books a table', inputSchema }] }
    const turns = [
      ['anthropic', 'browser'],
      ['anthropic', 'tools'],
      ['openai', 'browser'],
      ['openai', 'tools'],
      ['openai-responses', 'browser'],
      ['openai-responses', 'tools'],
      ['openai', 'browser'],
      ['anthropic', 'streaming'],
      ['anthropic', 'browser'],
      ['openai', 'streaming'],
      ['openai-responses', 'browser'],
    ]
    const script = turns.flatMap(([format, how], at) => [
      ...(how === 'tools' ? [{ format, tool: 'book', input: { place: 'Café 東京', note: null } }] : []),
      { format, text: `Answer ${at}` },
    ])
    const { url, token, provider, env } = await start(script)
    const answerInPython = startAgent([space, JSON.stringify(prompt)], env)
    const page = await openChat({ url, space, auth: await token() }, provider)

    const expected = []
    for (const [at, [format, how]] of turns.entries()) {
      const question = `Question ${at}`
      await page.evaluate((city) => void app.memory.set('city', city), `City ${at}.`)
      if (how === 'browser') await page.evaluate((given) => app.answerHere(...given), [question, format, prompt])
      else {
        await page.evaluate((given) => app.ask(given), question)
        await answerInPython(format, how)
      }
      expected.push(question, `Answer ${at}`)
      await expect.poll(() => page.evaluate(() => app.said())).toEqual(expected)
      expect(promptOf(provider.requests.at(-1))).toContain(`City ${at}.`)
    }

    expect(await page.evaluate(() => app.memory.get('table'))).toBe('booked by openai-responses')
    expect(provider.requests).toHaveLength(script.length)
    const last = new Map()
    for (const [at, { format }] of script.entries()) {
      const [before, request] = [last.get(format) ?? '', promptOf(provider.requests[at])]
      expect(request.slice(0, before.length), `request ${at}`).toBe(before)
      expect(request.length).toBeGreaterThan(before.length)
      last.set(format, request)
    }
    // What Python's SDKs add to a response must not go back to a provider, and a null in a tool's input must.
    expect(last.get('anthropic')).toContain('"note":null')
    expect([...last.values()].join()).not.toMatch(/parsed/)
  },
)

test.each([
  [
    'docs/guides/python.md',
    [{ text: 'Try Ramiro.' }, { tool: 'book', input: { place: 'Ramiro' } }, { text: 'Booked.' }, { text: 'Enjoy!' }],
  ],
  ['packages/python/README.md', []],
])('the examples in %s run, and print what their comments say', SLOW, async (page, script) => {
  const markdown = readFileSync(here(`../../${page}`), 'utf8')
  const program = Array.from(markdown.matchAll(/^```python\n(.*?)^```/gms), ([, code]) => code).join('\n')
  const promised = Array.from(program.matchAll(/^ *print\(.*\) {2}# (.*)$/gm), ([, line]) => line)
  const { provider, env } = await start(script)
  const { stdout } = await promisify(execFile)(python, ['-c', program], { env })
  expect(promised.length).toBeGreaterThan(0)
  expect(stdout.trimEnd().split(/\r?\n/)).toEqual(promised)
  expect(provider.requests).toHaveLength(script.length)
})
