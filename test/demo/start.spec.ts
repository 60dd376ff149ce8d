import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect } from '@playwright/test'
import { flip, open, region, row, say, test } from './harness.js'

test('a busy default port gives way to a free one, and Ctrl+C stops cleanly', async ({ start, request }) => {
  // If something else has the port already, that does as well.
  const holder = createServer().listen(4173, '127.0.0.1')
  await once(holder, 'listening').catch(() => {})
  const { url, stop } = await start({ PORT: '' }).finally(() => holder.close())
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:(?!4173$)\d+$/)
  expect(await (await request.get(url)).text()).toContain('<title>factweave')
  expect(await stop()).toBe(0)
})

test('a PORT that is busy is an error', async ({ start, demo }) => {
  const { code, output } = await start({ PORT: new URL(demo.url).port })
  expect([code, output()]).toEqual([1, expect.stringMatching(/^error: Port \d+ is in use/)])
})

test('the page holds one copy of the library', async ({ demo, request }) => {
  const script = await (await request.get(`${demo.url}/main.js`)).text()
  expect(script.match(/Expected a memory: pass/g)).toHaveLength(1)
})

test('a space with a bad name is an error, and not the default space', async ({ page, demo }) => {
  await page.goto(`${demo.url}/?space=my notes`)
  await expect(page.getByRole('alert')).toContainText('A space is 1 to 64 letters')
  await expect(page.getByRole('textbox')).toHaveCount(0)
})

test('the API refuses other sites and bad requests', async ({ demo, request }) => {
  const status = async (route, data, headers) =>
    (await request.post(`${demo.url}/api/${route}`, { data, headers })).status()
  expect(await status('record', { space: 'a' }, { origin: 'http://localhost:1' })).toBe(403)
  expect(await status('record', { space: '' })).toBe(400)
  expect(await status('record', Buffer.from('{'))).toBe(400)
  expect(await status('plan', { space: 'a', handoff: 'noise' })).toBe(400)
  expect(await status('model', { messages: [] })).toBe(404)
})

const input = { key: 'city', value: 'Bergen', quote: 'Home is Bergen these days' }
const openAI = (message) => ({ choices: [{ message }] })
const PROVIDERS = {
  'an OpenAI-compatible': {
    key: 'test-key-1234',
    path: '/v1/chat/completions',
    replies: [
      openAI({ tool_calls: [{ id: 'c1', function: { name: 'remember', arguments: JSON.stringify(input) } }] }),
      openAI({ content: 'Bring an umbrella.' }),
    ],
  },
  "Anthropic's": {
    key: 'sk-ant-test-1234',
    path: '/v1/messages',
    replies: [
      { content: [{ type: 'tool_use', id: 'c1', name: 'remember', input }] },
      { content: [{ type: 'text', text: 'Bring an umbrella.' }] },
    ],
  },
}

for (const [name, { key, path, replies }] of Object.entries(PROVIDERS)) {
  test(`a mock of ${name} API answers and saves a fact, and its key stays on the server`, async ({ page, start }) => {
    const requests = []
    const mock = createServer(async (request, response) => {
      const reply = replies[requests.length]
      requests.push({ path: request.url, headers: JSON.stringify(request.headers), body: await json(request) })
      response.writeHead(reply ? 200 : 401).end(JSON.stringify(reply ?? { error: `Bad key ${key}` }))
    }).unref()
    await once(mock.listen(0, '127.0.0.1'), 'listening')
    const { url, output } = await start({
      FACTWEAVE_MODEL_URL: `http://127.0.0.1:${mock.address().port}/v1/`,
      FACTWEAVE_MODEL_KEY: key,
      FACTWEAVE_MODEL: 'mock-1',
    })
    const received = []
    page.on('response', (response) => received.push(response.text()))
    await open(page, url)
    await expect(page.getByRole('banner')).toContainText('mock-1')

    await say(page, 'Phone', input.quote)
    await expect(region(page, 'Browser')).toContainText('Bring an umbrella.')
    await expect(row(page, 'city')).toContainText(/Bergen.*Stated/)
    expect(requests[1]).toMatchObject({ path, headers: expect.stringContaining(key), body: { model: 'mock-1' } })
    expect(JSON.stringify(requests[1].body.messages)).toContain('Saved as stated')

    await say(page, 'Phone', 'Thanks')
    await expect(page.getByRole('alert')).toContainText('status 401')
    await flip(page, 'Phone')
    await say(page, 'Phone', 'Where do I live?')
    await expect(region(page, 'Phone').locator('.message').last()).toHaveText('You live in Bergen.rule-based')
    expect([output(), ...(await Promise.all(received))].filter((text) => text.includes(key))).toEqual([])
    mock.close()
  })
}
