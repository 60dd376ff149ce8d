// Letta agent files. Only text and skills are read: tools, their source code, secrets and model settings never are.
import { isObject, parseJson, quote } from '../../core/index.js'
import { FILE, isPlainPath } from '../files.js'
import { timeOf } from './dates.js'
import type { JsonNode } from './json-node.js'
import { BLOCK, holdsAny, likenessOf, MEMORIES, type Plan, plural, type Said, someOf, type Write } from './plan.js'

const ROLES = ['user', 'assistant', 'system', 'tool', 'function', 'approval', 'summary']

/** The older layout is one agent, with its blocks inside it. */
const isOlderLayout = (file: JsonNode) => Array.isArray(file.get('core_memory').value) && file.has('agent_type')

function hasAgents(file: JsonNode): boolean {
  const { value } = file.get('agents')
  if (!Array.isArray(value)) return false
  return (
    Array.isArray(file.get('blocks').value) || (isObject(value[0]) && 'agent_type' in value[0] && 'system' in value[0])
  )
}

export const isLettaFile = ([file]: readonly JsonNode[]) => !!file && (isOlderLayout(file) || hasAgents(file))

/** What is read, is named in another warning, or only refers to other parts of the file. */
const ACCOUNTED_FOR = /^(agents|blocks|core_memory|memory_blocks|messages|files|skills|tools|\w+_ids)$/

function sectionsLeftOut(owners: readonly JsonNode[]): string | false {
  const isSection = (owner: JsonNode, name: string) =>
    !ACCOUNTED_FOR.test(name) && (holdsAny(owner.get(name)) || (name === 'description' && !!owner.get(name).value))
  const names = new Set(owners.flatMap((owner) => owner.names().filter((name) => isSection(owner, name))))
  return names.size > 0 && `Left out: ${plural(names.size, 'section')} (${someOf([...names].map(quote), 30)}).`
}

/** Each file of a skill, under the path at which a folder sync and `skillsBlock` find it. */
function filesOfSkill(skill: JsonNode): [path: string, content: JsonNode][] {
  const files = skill.get('files')
  return (files.isAbsent ? [] : files.names()).map((name) => {
    const path = `skills/${skill.get('name').text()}/${name}`
    return isPlainPath(path) ? [path, files.get(name)] : files.get(name).refuse('is not a path inside its skill')
  })
}

function objectIn(text: unknown, node: JsonNode): Record<string, unknown> | undefined {
  if (typeof text !== 'string') return isObject(text) ? text : undefined
  if (!/^\s*\{/.test(text)) return undefined
  node.source.allowance.countJson(text, () => node.line())
  return parseJson(text) as Record<string, unknown> | undefined
}

function contentOf(message: JsonNode): string {
  const content = message.get('content', 'text')
  if (typeof content.value === 'string') return content.value
  const parts = content.items().filter((part) => part.get('type').value === 'text')
  return parts.map((part) => part.get('text').text()).join('\n')
}

/** What the user and the agent said to each other, and what the agent archived. The rest is the runtime's own traffic. */
function readMessage(node: JsonNode, thread: string, occurrence: number, thinksAloud: boolean): (Said | Write)[] {
  const role = likenessOf(node.get('role').text())
  if (!ROLES.includes(role)) node.get('role').refuse(`must be one of ${ROLES.join(', ')}`)
  const saidAt = timeOf(node.get('created_at'))
  if (role !== 'user' && role !== 'assistant') return []
  const say = (text: unknown): Said[] =>
    typeof text === 'string' && text.trim()
      ? [{ what: 'message', op: 'say', thread, role, text, saidAt, occurrence, node }]
      : []
  const content = contentOf(node)
  if (role === 'user') {
    const event = objectIn(content, node)
    const isEvent = ['user_message', 'heartbeat', 'login', 'system_alert'].includes(String(event?.type))
    return say(isEvent ? event?.type === 'user_message' && event.message : content)
  }
  const calls = node.get('tool_calls').items()
  if (!calls.length) return say(content)
  const called = calls.flatMap((call): (Said | Write)[] => {
    const name = call.get('function').get('name').value
    const input = objectIn(call.get('function').get('arguments').value, call)
    if (name === 'send_message') return say(input?.message)
    if (name !== 'archival_memory_insert' || typeof input?.content !== 'string') return []
    return [{ what: 'fact', op: 'add', key: MEMORIES, value: input.content, saidAt, node }]
  })
  return thinksAloud ? called : [...say(content), ...called]
}

/** The second of two that share a name gets a number, so that neither overwrites the other. */
function distinct(): (name: string) => string {
  const counts = new Map<string, number>()
  return (name) => {
    const count = (counts.get(name) ?? 0) + 1
    counts.set(name, count)
    return count > 1 ? `${name} (${count})` : name
  }
}

function blocksOf(agent: JsonNode, shared: ReadonlyMap<unknown, JsonNode>): JsonNode[] {
  const find = (id: JsonNode) =>
    shared.get(id.value) ?? id.refuse(`names the block ${quote(id.text())}, which the file lacks`)
  return [...agent.get('core_memory', 'memory_blocks').items(), ...agent.get('block_ids').items().map(find)]
}

export function readLettaFile(nodes: readonly JsonNode[]): Plan {
  const [file, extra] = nodes as [JsonNode, ...JsonNode[]]
  extra?.refuse('is a second value, where an agent file has one')
  const shared = file.get('blocks').items()
  const byId = new Map(shared.map((block) => [block.get('id').value, block] as const).reverse())
  const unused = new Set(shared)
  const [agentName, keyName] = [distinct(), distinct()]
  const items: (Said | Write)[] = []
  const addText = (what: string, key: string, node: JsonNode, saidAt?: number) =>
    items.push({ what, op: 'set', key: keyName(key), value: node.optionalText() ?? '', saidAt, node })
  const addBlock = (owner: string, block: JsonNode) =>
    addText(
      'block',
      `${BLOCK}${owner}.${block.get('label').text()}`,
      block.get('value'),
      timeOf(block.get('updated_at')),
    )
  const said = new Map<string, number>()
  function repeatOf({ thread, role, text, saidAt, occurrence }: Said): number {
    const id = JSON.stringify([thread, role, text, saidAt ?? occurrence])
    const earlier = said.get(id) ?? 0
    said.set(id, earlier + 1)
    return earlier
  }
  let leftOut = 0

  const agents = file.has('core_memory') ? [file] : file.get('agents').items()
  const owners = [...new Set([file, ...agents])]
  for (const agent of agents) {
    const name = agentName(agent.get('name').optionalText() ?? 'agent')
    for (const block of blocksOf(agent, byId)) {
      unused.delete(block)
      addBlock(name, block)
    }
    if (agent.get('system').value) addText('block', `${BLOCK}${name}.system`, agent.get('system'))
    // Beside a call, the text is an inner monologue, except in the agents that need no tool to speak.
    const thinksAloud = !['letta_v1_agent', 'react_agent'].includes(String(agent.get('agent_type').value))
    const found = agent
      .get('messages')
      .items()
      .map((message, index) => readMessage(message, `letta:${name}`, index, thinksAloud))
    leftOut += found.filter((one) => !one.length).length
    // The older layout lists messages in no order.
    const isDated = found.flat().every(({ saidAt }) => saidAt !== undefined)
    for (const item of found.flat().sort((a, b) => (isDated ? Number(a.saidAt) - Number(b.saidAt) : 0)))
      items.push(item.op === 'say' ? { ...item, repeat: repeatOf(item) } : item)
  }
  for (const block of unused) addBlock('shared', block)
  const absent: string[] = []
  for (const document of owners.flatMap((owner) => owner.get('files').items())) {
    const [name, content] = [document.get('file_name', 'id'), document.get('content')]
    if (content.value) addText('file', `${FILE}letta/${name.text()}`, content)
    else absent.push(quote(String(name.value)))
  }
  for (const skill of owners.flatMap((owner) => owner.get('skills').items())) {
    const files = filesOfSkill(skill)
    for (const [path, content] of files) addText('file', FILE + path, content)
    const source = skill.get('source_url').optionalText()
    if (!files.length)
      absent.push(
        `the skill ${quote(String(skill.get('name').value ?? skill.value))}${source ? ` from ${quote(source)}` : ''}`,
      )
  }

  const tools = owners.flatMap((owner) => owner.get('tools').items()).length
  const warnings = [
    tools > 0 && `Left out: ${plural(tools, 'tool')}. Their code is never imported or run.`,
    absent.length > 0 && `Left out, as the file names them and has no text for them: ${someOf(absent, 30)}.`,
    sectionsLeftOut(owners),
    leftOut > 0 && `Left out: ${plural(leftOut, 'message')} of the runtime (system, heartbeats, tool traffic).`,
  ].filter((warning) => warning !== false)
  return { items, warnings, source: 'observed' }
}
