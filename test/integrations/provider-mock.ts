import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'

const usage = { input_tokens: 1, output_tokens: 1, prompt_tokens: 1, completion_tokens: 1 }

function anthropicReply({ text, tool, input }, id, stream) {
  const block = tool ? { type: 'tool_use', id, name: tool, input } : { type: 'text', text }
  const stop_reason = tool ? 'tool_use' : 'end_turn'
  const message = { type: 'message', id, role: 'assistant', model: 'm', content: [block], stop_reason, usage }
  if (!stream) return message
  const delta = tool ? { type: 'input_json_delta', partial_json: JSON.stringify(input) } : { type: 'text_delta', text }
  return [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    { type: 'content_block_start', index: 0, content_block: { ...block, ...(tool ? { input: {} } : { text: '' }) } },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ]
}

function openaiReply({ text, tool, input }, id, stream) {
  const call = { index: 0, id, type: 'function', function: { name: tool, arguments: JSON.stringify(input) } }
  const message = { role: 'assistant', ...(tool ? { tool_calls: [call] } : { content: text }) }
  const choice = { index: 0, finish_reason: tool ? 'tool_calls' : 'stop', [stream ? 'delta' : 'message']: message }
  return stream ? [{ id, choices: [choice], usage }] : { id, choices: [choice], usage }
}

/** A reasoning model's: each reply starts with a reasoning item, which must come back with what followed it. */
function responsesReply({ text, tool, input }, id, stream) {
  const item = tool
    ? { type: 'function_call', id: `fc_${id}`, call_id: id, name: tool, arguments: JSON.stringify(input) }
    : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text, annotations: [] }] }
  const reasoning = { type: 'reasoning', id: `rs_${id}`, summary: [], encrypted_content: `sealed_${id}` }
  const output = [reasoning, { ...item, status: 'completed' }]
  const response = { id, created_at: 1, model: 'm', output, usage }
  if (!stream) return response
  const events = output.flatMap((item, output_index) => [
    { type: 'response.output_item.added', output_index, item },
    ...(item.type === 'message' ? [{ type: 'response.output_text.delta', item_id: item.id, delta: text }] : []),
    { type: 'response.output_item.done', output_index, item },
  ])
  return [{ type: 'response.created', response }, ...events, { type: 'response.completed', response }]
}

const REPLIES = { '/v1/messages': anthropicReply, '/v1/chat/completions': openaiReply, '/v1/responses': responsesReply }

/** Anthropic's Messages and OpenAI's Chat and Responses APIs on loopback. Each request takes the next of `script`. */
export async function startProvider(
  script: { text?: string; tool?: string; input?: unknown; id?: string; overloaded?: true }[],
) {
  const requests = []
  const server = createServer(async (request, response) => {
    const body = await json(request)
    const step = script[requests.push(body) - 1]
    if (!step || step.overloaded) return response.writeHead(step ? 503 : 400, { 'retry-after-ms': '1' }).end('{}')
    const reply = REPLIES[request.url.split('?')[0]](step, step.id ?? `call_${requests.length}`, body.stream)
    response.writeHead(200, { 'content-type': body.stream ? 'text/event-stream' : 'application/json' })
    response.end(
      body.stream ? reply.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('') : JSON.stringify(reply),
    )
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => server.close().closeAllConnections())
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, apiKey: 'none', requests }
}

/** A request as a prompt cache reads it: block after block, without the breakpoint marks. */
export function promptOf({ tools = [], system = [], input, messages = input }): string {
  const blocks = messages.flatMap(({ content, ...rest }) =>
    (Array.isArray(content) ? content : [content]).map((block) => [rest, block]),
  )
  return [...tools, ...system, ...blocks]
    .map((block) => `${JSON.stringify(block, (name, value) => (name === 'cache_control' ? undefined : value))}\n`)
    .join('')
}
