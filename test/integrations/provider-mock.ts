import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { crc32 } from 'node:zlib'
import { onTestFinished } from 'vitest'
import { checkAnthropic, checkBedrock, checkChat, checkGemini, checkResponses } from '../prompt/provider-rules.js'

const usage = { input_tokens: 1, output_tokens: 1, prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 }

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
  return stream ? [{ id, choices: [choice], usage }] : { id, object: 'chat.completion', choices: [choice], usage }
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

const geminiReply = ({ text }) => ({
  candidates: [{ content: { role: 'model', parts: [{ text }] }, finishReason: 'STOP' }],
})

const bedrockReply = ({ text }) => ({
  output: { message: { role: 'assistant', content: [{ text }] } },
  stopReason: 'end_turn',
  usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 },
})

/** One message of Amazon's binary event stream. */
function amazonFrame(event) {
  const [[type, payload]] = Object.entries(event)
  const header = (name, value) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)])
  const headers = Buffer.concat([header(':message-type', 'event'), header(':event-type', type)])
  const content = Buffer.concat([headers, Buffer.from(JSON.stringify(payload))])
  const word = (value) => Buffer.from(new Uint32Array([value]).buffer).reverse()
  const checked = (...parts) => Buffer.concat([...parts, word(crc32(Buffer.concat(parts)))])
  return checked(checked(word(content.length + 16), word(headers.length)), content)
}

/** By the end of the path: the API's rules, and its reply to a step. */
const APIS = [
  // A request that continues a thread at Anthropic holds only its newest messages.
  [/\/messages$/, (body) => body.thread?.type === 'continue' || checkAnthropic(body), anthropicReply],
  [/^(?:\/(\w+))?\/v1\/chat\/completions$/, (body, [, provider]) => checkChat(body, provider), openaiReply],
  [/\/responses$/, (body, _, issued) => checkResponses(body, issued), responsesReply],
  [/[gG]enerateContent$/, checkGemini, geminiReply],
  [/\/model\/(.+)\/converse(-stream)?$/, (body, [, model]) => checkBedrock(body, model), bedrockReply],
]

/** Notes the items of a Responses reply, each with the reasoning that it must come back with. */
function noteItems(issued, reply) {
  const events = Array.isArray(reply) ? reply : []
  const output = reply.output ?? events.flatMap(({ type, item }) => (type === 'response.output_item.done' ? item : []))
  let reasoning
  for (const item of Array.isArray(output) ? output : []) {
    issued.set(item.id, { item, reasoning: item.type === 'reasoning' ? undefined : reasoning })
    if (item.type === 'reasoning') reasoning = item.id
  }
}

type Step = { text?: string; tool?: string; input?: unknown; id?: string; overloaded?: true; raw?: unknown }

/**
 * The providers' APIs on loopback. A request that breaks a rule of its provider gets 400, and any other the next of
 * `script`. A step's `raw` is the response or its events, or a function from the request to those.
 * `at(name)` gives the settings for another provider of Chat Completions.
 */
export async function startProvider(script: Step[], { rules = true } = {}) {
  const requests = []
  const issued = new Map()
  const server = createServer(async (request, response) => {
    const body = await json(request)
    const step = script[requests.push(body) - 1]
    if (!step || step.overloaded) return response.writeHead(step ? 503 : 400, { 'retry-after-ms': '1' }).end('{}')
    const [path] = request.url.split('?')
    const [pattern, check, replyTo] = APIS.find(([one]) => one.test(path))
    let reply
    try {
      if (rules) check(body, pattern.exec(path), issued)
      const { raw = replyTo(step, step.id ?? `call_${requests.length}`, body.stream) } = step
      reply = typeof raw === 'function' ? raw(body) : raw
    } catch ({ message }) {
      const error = { type: 'invalid_request_error', code: 400, status: 'INVALID_ARGUMENT', message }
      return response
        .writeHead(400, { 'content-type': 'application/json' })
        .end(JSON.stringify({ type: 'error', message, error }))
    }
    noteItems(issued, reply)
    const isStream = Array.isArray(reply)
    response.writeHead(200, { 'content-type': isStream ? 'text/event-stream' : 'application/json' })
    if (!isStream) return response.end(JSON.stringify(reply))
    const frame = path.endsWith('converse-stream')
      ? amazonFrame
      : (event) => Buffer.from(`data: ${JSON.stringify(event)}\n\n`)
    response.end(Buffer.concat(reply.map(frame)))
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => server.close().closeAllConnections())
  const origin = `http://127.0.0.1:${server.address().port}`
  const at = (name) => ({ baseURL: `${origin}/${name}/v1`, apiKey: 'none' })
  return { baseURL: `${origin}/v1`, apiKey: 'none', requests, at }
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
