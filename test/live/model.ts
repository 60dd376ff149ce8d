import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

const usage = { input_tokens: 1, output_tokens: 1 }

/** What the request's last user message says, without what factweave added. */
export const lastWords = ({ messages }) =>
  messages
    .at(-1)
    .content.flatMap(({ type, text }) => (type === 'text' && !text.startsWith('<') ? text : []))
    .join(' ')

export const resultsIn = ({ messages }) => messages.at(-1).content.filter(({ type }) => type === 'tool_result')

/**
 * Anthropic's Messages API on loopback. `answer` gets each streamed request, and gives text or a list of steps: text,
 * `{ thinking }`, `{ tool, input }`, a promise to wait for, `{ status }` to refuse it, or `{ cut: true }` to end early.
 * `aside` answers a request that is not streamed, which is for a title or a summary.
 */
export async function startModel(answer, aside = (_body) => 'A title') {
  const [requests, asides] = [[], []]
  let calls = 0
  const server = createServer(async (request, response) => {
    const body = await json(request)
    const message = { type: 'message', id: 'm', role: 'assistant', model: 'm', usage }
    if (!body.stream) {
      asides.push(body)
      const content = [{ type: 'text', text: await aside(body) }]
      response.writeHead(200, { 'content-type': 'application/json' })
      return response.end(JSON.stringify({ ...message, content, stop_reason: 'end_turn' }))
    }
    const steps = [answer(body, requests.push(body))].flat()
    if (steps[0]?.status) {
      const error = { type: 'error', error: { type: 'api_error', message: 'The key sk-secret is over its quota' } }
      return response.writeHead(steps[0].status, { 'retry-after-ms': '1' }).end(JSON.stringify(error))
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`)
    let [index, open] = [-1, undefined]
    const close = () => open && send({ type: 'content_block_stop', index })
    const add = (content_block, delta) => {
      if (open !== content_block.type || open === 'tool_use') {
        close()
        send({ type: 'content_block_start', index: ++index, content_block })
      }
      open = content_block.type
      send({ type: 'content_block_delta', index, delta })
    }
    send({ type: 'message_start', message: { ...message, content: [], stop_reason: null } })
    for (const step of steps) {
      if (step instanceof Promise) await step
      else if (step.cut) return response.end()
      else if (typeof step === 'string') add({ type: 'text', text: '' }, { type: 'text_delta', text: step })
      else if (step.thinking) {
        add({ type: 'thinking', thinking: '' }, { type: 'thinking_delta', thinking: step.thinking })
        add({ type: 'thinking' }, { type: 'signature_delta', signature: 'signed' })
      } else {
        const block = { type: 'tool_use', id: `call_${++calls}`, name: step.tool, input: {} }
        add(block, { type: 'input_json_delta', partial_json: JSON.stringify(step.input ?? {}) })
      }
    }
    close()
    send({ type: 'message_delta', delta: { stop_reason: open === 'tool_use' ? 'tool_use' : 'end_turn' }, usage })
    send({ type: 'message_stop' })
    response.end()
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`
  return { baseURL, apiKey: 'none', requests, asides, close: () => server.close().closeAllConnections() }
}
