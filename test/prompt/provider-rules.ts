import { createHash } from 'node:crypto'

const TOOL_NAME = /^[a-zA-Z][a-zA-Z0-9_-]{0,63}$/

function demand(holds, rule) {
  if (!holds) throw new Error(rule)
}

const sameSet = (a, b) => a.length === b.length && a.every((item) => b.includes(item))

/** A Messages request as blocks, in the order of caching. */
export function anthropicBlocks({ tools = [], system, messages }) {
  const blocks = [
    ...tools,
    ...system,
    ...messages.flatMap(({ role, content }) => content.map((block) => ({ ...block, role }))),
  ]
  return blocks.map(({ cache_control, ...block }) => ({
    text: JSON.stringify(block),
    breakpoint: !!cache_control,
    block,
  }))
}

/** What a thinking block is bound to: everything before it. */
export const signatureAfter = (blocks) =>
  createHash('sha256')
    .update(blocks.map(({ text }) => text).join())
    .digest('hex')

export function checkAnthropic(body, { signatures = false } = {}) {
  const blocks = anthropicBlocks(body)
  demand(blocks.filter(({ breakpoint }) => breakpoint).length <= 4, 'at most four breakpoints')
  demand(
    (body.tools ?? []).every(({ name }) => TOOL_NAME.test(name)),
    'tool names are plain',
  )
  demand(body.messages[0]?.role === 'user', 'the user speaks first')
  blocks.forEach(({ block, breakpoint }, index) => {
    demand(block.type !== 'text' || block.text.trim(), 'no empty text')
    if (block.type !== 'thinking') return
    demand(!breakpoint, 'no breakpoint on thinking')
    demand(
      !signatures || block.signature === signatureAfter(blocks.slice(0, index)),
      'thinking follows what it followed',
    )
  })
  const ids = blocks.filter(({ block }) => block.type === 'tool_use').map(({ block }) => block.id)
  demand(new Set(ids).size === ids.length && ids.every((id) => /^[\w-]+$/.test(id)), 'call ids are plain and unique')
  let open = []
  for (const { role, content } of body.messages) {
    demand(['user', 'assistant'].includes(role) && content.length, 'messages have a role and content')
    const results = content.filter(({ type }) => type === 'tool_result')
    demand(
      sameSet(
        results.map((block) => block.tool_use_id),
        open,
      ),
      'each call has its result in the next message',
    )
    demand(
      results.every((block, index) => content[index] === block),
      'results come first',
    )
    open = content.filter(({ type }) => type === 'tool_use').map(({ id }) => id)
  }
  demand(!open.length, 'no call is left open')
}

function checkOpenAIMarks(body) {
  demand(JSON.stringify(body).split('"prompt_cache_breakpoint"').length <= 5, 'at most four breakpoints')
}

export function checkChat(body) {
  checkOpenAIMarks(body)
  const open = new Set()
  body.messages.forEach(({ role, content, tool_calls = [], tool_call_id }, index) => {
    demand((role === 'system') === (index === 0), 'one system message, first')
    demand(role === 'tool' ? open.delete(tool_call_id) : !open.size, 'results follow their calls')
    demand(role === 'tool' || content?.length || tool_calls.length, 'messages have content')
    for (const { id, function: called } of tool_calls) {
      demand(open.add(id) && typeof called.arguments === 'string', 'arguments are text')
      demand(id.length <= 40 && TOOL_NAME.test(called.name), 'call ids are short, and names plain')
    }
  })
  demand(!open.size, 'no call is left open')
}

export function checkResponses(body) {
  checkOpenAIMarks(body)
  const open = new Set()
  for (const { type, role, call_id } of body.input) {
    if (type === 'function_call') open.add(call_id)
    if (type === 'function_call_output') demand(open.delete(call_id), 'an output has its call')
    if (role === 'user') demand(!open.size, 'outputs come before the next user message')
  }
  demand(!open.size, 'no call is left open')
}

export function checkGemini({ contents }) {
  demand(contents[0]?.role === 'user', 'the user speaks first')
  let open = []
  for (const [index, { parts }] of contents.entries()) {
    const call = parts.find((part) => part.functionCall)
    demand(!call || call.thoughtSignature, "a step's first call is signed")
    demand(!call || contents[index - 1].role === 'user', 'a call follows the user or a response')
    demand(
      parts.every(({ fileData }) => !fileData || /^(https?|gs):/.test(fileData.fileUri)),
      'files can be fetched',
    )
    const responses = parts.flatMap((part) => part.functionResponse ?? [])
    demand(
      sameSet(
        responses.map(({ id }) => id),
        open,
      ) && responses.every(({ name }) => name),
      'each call has its response next',
    )
    open = parts.flatMap((part) => part.functionCall?.id ?? [])
  }
}
