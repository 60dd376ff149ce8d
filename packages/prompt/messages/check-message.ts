import { checkName, fail, isName, isObject, quote } from '../../core/index.js'
import type { Message, Role, ToolDefinition } from './message.js'

const isText = (value: unknown) => typeof value === 'string'
const areOptionalTexts = (...values: unknown[]) => values.every((value) => value === undefined || isText(value))

interface PartRule {
  readonly roles: readonly Role[]
  readonly shape: string
  fits(part: Record<string, unknown>): boolean
}

const PARTS = new Map<unknown, PartRule>([
  [
    'text',
    {
      roles: ['user', 'assistant'],
      shape: '{ text }',
      fits: (part) => isText(part.text) && areOptionalTexts(part.signature),
    },
  ],
  [
    'thinking',
    {
      roles: ['assistant'],
      shape: '{ text, signature? }',
      fits: (part) => isText(part.text) && areOptionalTexts(part.signature, part.redacted, part.id, part.provider),
    },
  ],
  [
    'tool-call',
    {
      roles: ['assistant'],
      shape: '{ id, name, input }',
      fits: (part) => isName(part.id) && isName(part.name) && areOptionalTexts(part.signature),
    },
  ],
  [
    'tool-result',
    {
      roles: ['tool'],
      shape: '{ id, output }',
      fits: ({ id, about = [] }) => isName(id) && Array.isArray(about) && about.every(isText),
    },
  ],
  [
    'attachment',
    {
      roles: ['user', 'assistant'],
      shape: '{ url, mediaType }',
      fits: (part) => isText(part.url) && isName(part.mediaType) && areOptionalTexts(part.name),
    },
  ],
  ['opaque', { roles: ['user', 'assistant', 'tool'], shape: '{ extra }', fits: () => true }],
])

/** What is wrong with a message, if anything. */
export function flawOf(message: unknown): string | undefined {
  if (!isObject(message)) return 'is not an object; give { role, content }'
  const { role, content, id } = message
  if (role === 'system' || role === 'developer')
    return `has the role "${role}"; give that text to prepare as instructions`
  if (role !== 'user' && role !== 'assistant' && role !== 'tool')
    return `has the role ${quote(String(role))}; give "user", "assistant" or "tool"`
  if (Array.isArray(message.tool_calls) && message.tool_calls.length)
    return "has OpenAI's tool_calls; give tool-call parts, as fromOpenAI(response) does"
  if (id !== undefined && !isName(id)) return 'has an id that is not a short string'
  if (isText(content) && role !== 'tool') return undefined
  if (!Array.isArray(content)) {
    return role === 'tool'
      ? "needs a list of { type: 'tool-result', id, output } as its content"
      : 'needs text or a list of parts as its content'
  }
  for (const [index, part] of content.entries()) {
    const rule = isObject(part) ? PARTS.get(part.type) : undefined
    if (!rule) return `has a part ${index} whose type is none of ${[...PARTS.keys()].join(', ')}`
    if (!rule.roles.includes(role)) return `has a ${part.type} part, which belongs to the role "${rule.roles[0]}"`
    if (!rule.fits(part)) return `has a ${part.type} part ${index} that is not ${rule.shape}`
  }
  return undefined
}

export function checkMessage(message: Message, what = 'The message'): Message {
  const flaw = flawOf(message)
  return flaw ? fail('invalid_argument', `${what} ${flaw}.`) : message
}

export function checkTools(tools: readonly ToolDefinition[] = []): readonly ToolDefinition[] {
  if (!Array.isArray(tools)) fail('invalid_argument', 'tools must be a list of { name, description, inputSchema }.')
  const names = new Set<string>()
  for (const tool of tools) {
    const name = checkName(tool?.name, "A tool's name")
    if (!/^[\w.:-]{1,128}$/.test(name))
      fail('invalid_argument', `Providers refuse the tool name ${quote(name)}: use up to 128 letters, digits, _ and -.`)
    if (names.has(name)) fail('invalid_argument', `Two tools are named ${quote(name)}.`)
    // A zod object also has the type "object".
    if (typeof tool.inputSchema?.parse === 'function')
      fail('invalid_argument', `The inputSchema of ${quote(name)} must be JSON Schema. Use z.toJSONSchema(schema).`)
    if (tool.inputSchema?.type !== 'object')
      fail('invalid_argument', `The tool ${quote(name)} needs an inputSchema whose type is "object".`)
    names.add(name)
  }
  return tools
}
