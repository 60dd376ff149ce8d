import { freeFormSchema, persona } from '../../../agent/persona.js'
import { recall } from '../../../agent/recall/recall.js'
import { type Agent, createAgent } from '../../../agent/tools/agent.js'
import { TOOL_NAMES } from '../../../agent/tools/call.js'
import { createMemory, type Memory, memoize, Replica, type Schema } from '../../../core/index.js'
import type { Recall } from '../../../prompt/index.js'
import { type AssistantOptions, personaOf, type TurnContext, type TurnSettings } from './options.js'

/** What the assistant remembers with, in one turn. */
export interface Mind {
  readonly agent: Agent
  readonly recall: Recall | undefined
  /** A persona's own memory. */
  readonly own: readonly Memory[]
  /** Goes after the app's instructions. */
  readonly guide: string
}

const OWN = 'own_'

const withFreeForm = /* @__PURE__ */ memoize((schema: Schema): Schema => {
  const added = freeFormSchema()
  return { ...added, declarationOf: (key) => added.declarationOf(key) ?? schema.declarationOf(key) }
})

/** Where the app has declared no keys, the model gets a set of free-form memories. */
export function memoryFor(replica: Replica): Memory {
  const { options, schema } = replica
  return createMemory(
    Object.keys(schema.keys).length ? replica : new Replica({ ...options, schema: withFreeForm(schema) }),
  )
}

function joined(first: Agent, second: Agent): Agent {
  const tools = [...first.tools, ...second.tools]
  return {
    tools,
    context: { ...first.context, tools },
    handles: (name) => first.handles(name) || second.handles(name),
    run: (call, ...rest) => (second.handles(call.name) ? second : first).run(call, ...rest),
  }
}

export function mindFor(
  options: AssistantOptions,
  settings: TurnSettings,
  { memory, persona: name }: TurnContext,
): Mind {
  const { memoryTools = {}, blocks, embed, learning, recall: recalling = {} } = settings
  // `remember` would store at once what the app has asked to review.
  const tools = (learning || undefined)?.review ? TOOL_NAMES.filter((tool) => tool !== 'remember') : undefined
  // A persona has heard only its own conversations.
  const threads = (id: string) => personaOf(options, id) === name
  const agent = createAgent(memory, { embed, tools, ...(memoryTools || { tools: [] }), blocks, threads })
  const recalls = recalling
    ? recall(memory, {
        embed,
        ...recalling,
        filter: (found) => (!found.thread || threads(found.thread)) && (recalling.filter?.(found) ?? true),
      })
    : undefined
  if (name === undefined) return { agent, recall: recalls, own: [], guide: '' }
  const own = persona(memory, name, options.personas?.[name]?.schema) as Memory
  if (!memoryTools) return { agent, recall: recalls, own: [own], guide: '' }
  const prefix = memoryTools.toolPrefix ?? ''
  const ownAgent = createAgent(own, { ...memoryTools, toolPrefix: OWN + prefix, tools: ['remember', 'forget'] })
  const advice = agent.handles(`${prefix}remember`) ? `: keep facts about the user there, with ${prefix}remember` : ''
  const guide =
    `The user also talks to other characters, and you all share the user's memory${advice}. ` +
    `The memory named "persona:${name}" is yours alone: keep there, with ${OWN}${prefix}remember, only what is between the user and you.`
  return { agent: joined(agent, ownAgent), recall: recalls, own: [own], guide }
}
