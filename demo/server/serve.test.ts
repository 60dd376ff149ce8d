import { once } from 'node:events'
import { createServer, get } from 'node:http'
import { json } from 'node:stream/consumers'
import { openMemory } from 'factweave'
import { loadThread, textOf } from 'factweave/prompt'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { startDemo } from '../../test/demo/in-process.js'
import { schema } from '../shared/schema.js'

async function start(env) {
  const demo = await startDemo(env)
  onTestFinished(demo.stop)
  return demo
}

test('the API refuses other sites and bad requests', async () => {
  const { post } = await start()
  const status = async (...request) => (await post(...request)).status
  expect(await status('record', { space: 'a' }, { origin: 'http://localhost:1' })).toBe(403)
  expect(await status('record', { space: '' })).toBe(400)
  expect(await status('record', '{')).toBe(400)
  expect(await status('record', { space: 'demo', save: { name: 'Maria' } })).toBe(404)
  expect(await status('model', { messages: [] })).toBe(404)
  expect(await status('record', { space: 'a', save: { name: 'x'.repeat(2 ** 20) } })).toBe(413)
})

test('it is on loopback, and gives no page to another host name and no socket to another origin', async () => {
  const { url } = await start()
  expect(new URL(url).hostname).toBe('127.0.0.1')
  const [response] = await once(get(url, { headers: { host: 'other.test' } }), 'response')
  expect(response.resume().statusCode).toBe(403)
  const opens = (path, origin) => {
    const socket = new WebSocket(`${url}/${path}/demo`, { origin })
    return once(socket, 'open')
      .then(
        () => true,
        () => false,
      )
      .finally(() => socket.terminate())
  }
  for (const path of ['sync', 'requests', 'stage'])
    expect([await opens(path, 'http://localhost:1'), await opens(path, 'null'), await opens(path, url)]).toEqual([
      false,
      false,
      true,
    ])
})

const input = JSON.stringify({ key: 'city', value: 'Bergen', quote: 'Home is Bergen these days' })
const PICTURE = 'R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs='
const openAI = (delta, finish_reason) => [{ choices: [{ index: 0, delta, finish_reason }] }]
const anthropic = (content_block, delta, stop_reason) => [
  { type: 'message_start', message: { usage: { input_tokens: 1 } } },
  { type: 'content_block_start', index: 0, content_block },
  { type: 'content_block_delta', index: 0, delta },
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 1 } },
  { type: 'message_stop' },
]

test.each([
  {
    key: 'test-key-1234',
    path: '/v1/chat/completions',
    call: openAI(
      { tool_calls: [{ index: 0, id: 'c1', type: 'function', function: { name: 'remember', arguments: input } }] },
      'tool_calls',
    ),
    text: openAI({ content: 'Bring an umbrella.' }, 'stop'),
  },
  {
    key: 'sk-ant-test-1234',
    path: '/v1/messages',
    call: anthropic(
      { type: 'tool_use', id: 'c1', name: 'remember' },
      { type: 'input_json_delta', partial_json: input },
      'tool_use',
    ),
    text: anthropic({ type: 'text', text: '' }, { type: 'text_delta', text: 'Bring an umbrella.' }, 'end_turn'),
  },
])(
  'a model at $path saves a fact, can fail, hang and be retried, and its key stays on the server',
  async ({ key, path, call, text }) => {
    const script = [call, text, 'fail', 'hang', text]
    const requests = []
    const mock = createServer(async (request, response) => {
      const step = script[requests.length]
      requests.push({
        path: request.url,
        headers: JSON.stringify(request.headers),
        body: await json(request),
        response,
      })
      if (step === 'fail')
        response
          .writeHead(401)
          .end(JSON.stringify({ type: 'error', error: { type: 'auth', message: `Bad key ${key}` } }))
      else if (step !== 'hang') response.end(step.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''))
    })
    await once(mock.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => mock.close().closeAllConnections())
    const terminal = vi.spyOn(console, 'error').mockImplementation(() => {})
    onTestFinished(() => terminal.mockRestore())
    const { url } = await start({
      FACTWEAVE_MODEL_URL: `http://127.0.0.1:${mock.address().port}/v1/`,
      FACTWEAVE_MODEL_KEY: key,
      FACTWEAVE_MODEL: 'mock-1',
    })
    const memory = await openMemory({ schema, space: 'demo', url: `${url}/sync`, source: 'stated' })
    onTestFinished(memory.close)
    const thread = await loadThread(memory, 'chat')
    thread.setInfo({ title: 'So that the model is not asked for one' })
    const lastWords = () => textOf(thread.messages.at(-1))

    const picture = { type: 'attachment', mediaType: 'image/gif', url: `data:image/gif;base64,${PICTURE}` }
    thread.ask([picture, { type: 'text', text: 'Home is Bergen these days' }])
    await expect.poll(lastWords).toBe('Bring an umbrella.')
    expect(memory.explain('city').winner).toMatchObject({ value: 'Bergen', source: 'stated' })
    expect(requests[1]).toMatchObject({ path, headers: expect.stringContaining(key), body: { model: 'mock-1' } })
    expect(JSON.stringify(requests[1].body.messages)).toContain(PICTURE)

    thread.ask('Thanks')
    await expect.poll(() => thread.live?.error).toMatch(/^The model answered with status 401/)
    expect(terminal.mock.calls.join()).toContain('Bad key …')
    thread.retry()
    await expect.poll(() => requests.length).toBe(4)
    thread.stop()
    await once(requests[3].response, 'close')
    thread.retry()
    await expect.poll(lastWords).toBe('Bring an umbrella.')
    expect(Buffer.from(memory.changes()).includes(key)).toBe(false)
  },
)
