import { createHash } from 'node:crypto'

const NAMES = { anthropic: /^[\w-]{1,128}$/, openai: /^[\w-]{1,64}$/, gemini: /^[a-zA-Z_][\w.:-]{0,127}$/ }

function demand(holds, rule) {
  if (!holds) throw new Error(rule)
}

const sameSet = (a, b) => a.length === b.length && a.every((item) => b.includes(item))

const isUnique = (ids) => new Set(ids).size === ids.length
const isRecord = (value) => typeof value === 'object' && value !== null && !Array.isArray(value)

function checkText(body) {
  JSON.stringify(body, (_, value) => {
    demand(typeof value !== 'string' || value.isWellFormed(), 'no half of an emoji')
    return value
  })
}

/** A Messages request as blocks, in the order of caching. */
export function anthropicBlocks({ tools = [], system = [], messages }) {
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

/** While one of Anthropic's own calls has no result, the user's side may send only results. */
function checkServerCalls(messages) {
  const [made, open] = [new Set(), new Set()]
  for (const block of messages.flatMap(({ role, content }) => content.map((one) => ({ ...one, role })))) {
    const { type, id, tool_use_id, caller, citations } = block
    if (block.role === 'user') demand(type === 'tool_result' || !open.size, 'only results follow an open server call')
    else if (type === 'server_tool_use' || type === 'mcp_tool_use') for (const set of [made, open]) set.add(id)
    else if (tool_use_id) demand(open.delete(tool_use_id), "a server tool's result has its call")
    demand(!caller?.tool_id || made.has(caller.tool_id), 'a caller is there')
    demand(!citations?.some?.((one) => one.encrypted_index) || made.size, 'a citation has its search')
  }
}

const asBlocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content)

export function checkAnthropic(given, { signatures = false } = {}) {
  const messages = given.messages.map(({ role, content }) => ({ role, content: asBlocks(content) }))
  const body = { ...given, system: asBlocks(given.system), messages }
  checkText(body)
  checkServerCalls(body.messages)
  const blocks = anthropicBlocks(body)
  demand(blocks.filter(({ breakpoint }) => breakpoint).length <= 4, 'at most four breakpoints')
  demand(
    (body.tools ?? []).every(({ name = 'toolset' }) => NAMES.anthropic.test(name)),
    'tool names are plain',
  )
  demand(body.messages[0]?.role === 'user', 'the user speaks first')
  blocks.forEach(({ block, breakpoint }, index) => {
    demand(block.type !== 'text' || block.text.trim(), 'no empty text')
    demand(block.type !== 'tool_use' || isRecord(block.input), 'arguments are an object')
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
  const toolsets = new Map()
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
    for (const { tool_use_id, toolset_name } of results)
      demand(toolset_name === toolsets.get(tool_use_id), "a result names its call's toolset")
    const calls = content.filter(({ type }) => type === 'tool_use')
    for (const { id, toolset_name } of calls) toolsets.set(id, toolset_name)
    open = calls.map(({ id }) => id)
  }
  demand(!open.length, 'no call is left open')
}

function checkOpenAIMarks(body) {
  demand(JSON.stringify(body).split('"prompt_cache_breakpoint"').length <= 5, 'at most four breakpoints')
}

const MESSAGE_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id', 'name']

/** The rules of the other providers that serve Chat Completions. */
const CHAT_RULES = {
  openai({ content, tool_calls = [], ...rest }) {
    demand(!content?.some?.(({ type }) => type === 'thinking'), 'content has no thinking')
    demand(
      Object.keys(rest).every((name) => [...MESSAGE_FIELDS, 'annotations'].includes(name)),
      'no unknown field',
    )
    for (const { id, extra_content } of tool_calls) demand(id.length <= 40 && !extra_content, 'call ids are short')
  },
  deepseek({ content, tool_calls, reasoning_content }, isInLoop) {
    demand(!content?.some?.(({ type }) => type === 'thinking'), 'content has no thinking')
    demand(!tool_calls || !isInLoop || typeof reasoning_content === 'string', 'a call comes with its reasoning_content')
  },
  google({ tool_calls }) {
    demand(!tool_calls || tool_calls[0].extra_content?.google.thought_signature, "a step's first call is signed")
  },
  mistral({ role, tool_calls = [], ...rest }, _, before) {
    demand(
      Object.keys(rest).every((name) => [...MESSAGE_FIELDS, 'prefix'].includes(name)),
      'no unknown field',
    )
    demand(role !== 'user' || before?.role !== 'tool', 'no user message after a result')
    for (const { id, extra_content } of tool_calls)
      demand(/^[a-zA-Z0-9]{9}$/.test(id) && !extra_content, 'call ids have nine characters')
  },
}

export function checkChat(body, provider = 'openai') {
  checkText(body)
  checkOpenAIMarks(body)
  demand(
    (body.tools ?? []).every((tool) => NAMES.openai.test(tool.function.name)),
    'tool names are plain',
  )
  const open = new Set()
  const roles = body.messages.map(({ role }) => (role === 'developer' ? 'system' : role))
  body.messages.forEach((message, index) => {
    const { role, content, tool_calls = [], tool_call_id } = message
    demand(roles[index] !== 'system' || !index || roles[index - 1] === 'system', 'system messages come first')
    demand(role === 'tool' ? open.delete(tool_call_id) : !open.size, 'results follow their calls')
    demand(role === 'tool' || content?.length || tool_calls.length, 'messages have content')
    for (const { id, function: called, custom } of tool_calls) {
      demand(!open.has(id) && open.add(id), 'the calls of a message have different ids')
      demand(typeof (called?.arguments ?? custom.input) === 'string', 'arguments are text')
      demand(provider !== 'openai' || NAMES.openai.test((called ?? custom).name), 'names are plain')
    }
    CHAT_RULES[provider]?.(message, index > roles.lastIndexOf('user'), body.messages[index - 1])
  })
  demand(!open.size, 'no call is left open')
}

const AWAITED = /^(function|custom_tool|shell|local_shell|apply_patch|computer)_call$/

/** `issued` has the items that the provider gave, by id, each with the id of the `reasoning` that came before it. */
export function checkResponses(body, issued = new Map()) {
  checkText(body)
  checkOpenAIMarks(body)
  demand(
    (body.tools ?? []).every(({ name = 'hosted' }) => NAMES.openai.test(name)),
    'tool names are plain',
  )
  const input = body.input.map((item) => {
    if (item.type !== 'item_reference') return item
    demand(issued.has(item.id), 'a reference is to an item that is stored')
    return issued.get(item.id).item
  })
  const ids = input.flatMap(({ id }) => id ?? [])
  demand(isUnique(ids), 'no item comes twice')
  const [open, programs] = [new Map(), new Set()]
  input.forEach(({ type = '', id, role, call_id, caller, encrypted_content }, index) => {
    const reasoning = issued.get(id)?.reasoning
    demand(!reasoning || ids.includes(reasoning), 'an item comes with its reasoning')
    const next = input[index + 1]
    // With its content given, reasoning need not be followed by the very item that is stored with it.
    const isFollowed = next?.id || next?.type === 'function_call' || (encrypted_content && next?.role === 'assistant')
    demand(type !== 'reasoning' || isFollowed, 'reasoning is followed by its item')
    if (type === 'program') programs.add(call_id)
    demand(!caller?.caller_id || programs.has(caller.caller_id), 'a caller is there')
    if (AWAITED.test(type))
      demand(!open.has(call_id) && open.set(call_id, type) && call_id.length <= 64, 'call ids are short and distinct')
    if (type.endsWith('_call_output'))
      demand(`${open.get(call_id)}_output` === type && open.delete(call_id), 'an output has its call')
    if (role === 'user') demand(!open.size, 'outputs come before the next user message')
  })
  demand(!open.size, 'no call is left open')
}

export function checkBedrock(body, modelId) {
  checkText(body)
  const { system = [], messages, toolConfig } = body
  const points = [...system, ...messages.flatMap(({ content }) => content)].filter((block) => block.cachePoint)
  demand(
    points.length <= (/anthropic|nova/.test(modelId) ? 4 : 0),
    'at most four cache points, for a model with a cache',
  )
  demand(
    (toolConfig?.tools ?? []).every(({ toolSpec }) => NAMES.openai.test(toolSpec.name)),
    'tool names are plain',
  )
  const ids = messages.flatMap(({ content }) => content.flatMap(({ toolUse }) => toolUse?.toolUseId ?? []))
  demand(isUnique(ids) && ids.every((id) => NAMES.openai.test(id)), 'call ids are plain and unique')
  let open = []
  messages.forEach(({ role, content }, index) => {
    demand(role === (index % 2 ? 'assistant' : 'user'), 'the user speaks first, and roles alternate')
    const results = content.flatMap(({ toolResult }) => toolResult?.toolUseId ?? [])
    demand(sameSet(results, open), 'each call has its result in the next message')
    open = content.flatMap(({ toolUse }) => toolUse?.toolUseId ?? [])
  })
  demand(!open.length, 'no call is left open')
}

export function checkGemini(body) {
  const { contents, config, tools = config?.tools ?? [] } = body
  checkText(body)
  const declared = tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations)
  demand(
    declared.every(({ name }) => NAMES.gemini.test(name)),
    'tool names start with a letter or _',
  )
  demand(contents[0]?.role === 'user', 'the user speaks first')
  let open = []
  for (const [index, { parts }] of contents.entries()) {
    demand(parts.length, 'messages have content')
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
