import type { Memory } from 'factweave'
import type { Thread, Turn } from 'factweave/prompt'
import type { Build } from './builds.js'

/** Marks every word that an erasure must take. */
export const DOOMED = 'zq7-doomed'

/** As JSON holds it, but with null for undefined, so that a missing value is compared too. */
const plain = <T>(value: T): T => JSON.parse(JSON.stringify(value, (_, field) => field ?? null))

/** Every record, and every range of deleted ones. */
export const recordsOf = (build: Build, memory: Memory) =>
  build
    .exportMemory(memory)
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => JSON.parse(line))

/** All that an app can read of a space. A later build may add fields, so match its reading against an earlier one's. */
export function readAll(build: Build, memory: Memory) {
  const records = recordsOf(build, memory)
  const keys = [
    ...new Set(records.filter(({ type, topic }) => type === 'claim' && !topic).map(({ key }) => key)),
  ].sort()
  return plain({
    values: memory.entries(),
    rendered: build.render(memory.pin()),
    explanations: keys.map((key) => memory.explain(key)),
    conflicts: memory.conflicts(),
    notes: build.notes(memory),
    threads: build.listThreads(memory).map((info) => {
      const thread = build.openThread(memory, info.id, { schema: build.threadSchema })
      const siblings = thread.messages.map(({ id }) => thread.siblings(id).length)
      return {
        ...info,
        messages: thread.messages,
        siblings,
        summaries: thread.summaries,
        facts: thread.facts.entries(),
      }
    }),
    records: records.map(({ id, type, deleted }) => `${id} ${type ?? `${deleted} deleted`}`),
  })
}

export type Reading = ReturnType<typeof readAll>

/** A reading without the two things that today's code shows otherwise than the release, on purpose. */
export function sharedPart({ rendered, explanations, ...rest }: Reading) {
  // A key that waits for the user's choice is rendered with its candidates.
  const isInConflict = (line: string) => rest.conflicts.some(({ key }) => line.startsWith(`${key}: `))
  const lines = rendered.text.split('\n').filter((line) => !isInConflict(line))
  // A copy hides its links to its original, which is no longer held, and the key that makes it count once.
  const isHeld = (id: string) => rest.records.includes(`${id} claim`)
  const withoutOriginals = (name: string, field) => {
    if (name === 'idempotencyKey' && field?.startsWith('retry:')) return undefined
    return name === 'replaces' || name === 'claims' ? field.filter(isHeld) : field
  }
  return {
    ...rest,
    rendered: rest.conflicts.length ? lines : rendered,
    explanations: JSON.parse(JSON.stringify(explanations), withoutOriginals),
  }
}

/** The bytes of a request, piece by piece, without the cache breakpoints, which move from turn to turn. */
export const requestOf = (build: Build, turn: Turn): string[] => {
  const { tools = [], system = [], messages } = build.toAnthropic(turn)
  const parts = messages.flatMap(({ role, content }) => content.map((part) => ({ role, ...part })))
  return [...tools, ...system, ...parts].map(({ cache_control, ...piece }) => JSON.stringify(piece))
}

const TOOLS = [{ name: 'weather', description: 'The forecast.', inputSchema: { type: 'object' } }]

export const openChat = (build: Build, memory: Memory, id = 'chat') =>
  build.openThread(memory, id, { schema: build.threadSchema })

export const prepare = (thread: Thread) => thread.prepare({ instructions: 'Be brief.', tools: TOOLS })

/** One whole turn. Resolves to its request. */
export async function ask(build: Build, thread: Thread, content: string): Promise<string[]> {
  thread.append({ role: 'user', content })
  const request = requestOf(build, await prepare(thread))
  thread.append({ role: 'assistant', content: 'Noted.' })
  return request
}

/** A turn in which the model calls a tool. Resolves to the request that carries the result. */
export async function askWithTool(build: Build, thread: Thread, id: string): Promise<string[]> {
  thread.append({ role: 'user', content: 'Will it rain?' })
  await prepare(thread)
  const thinking = { type: 'thinking', text: 'Look it up.', signature: 'c2ln' } as const
  const call = { type: 'tool-call', id, name: 'weather', input: { where: 'here', days: 2 } } as const
  thread.append({ role: 'assistant', content: [thinking, call] })
  thread.append({ role: 'tool', content: [{ type: 'tool-result', id, output: { rain: false } }] })
  const request = requestOf(build, await prepare(thread))
  thread.append({ role: 'assistant', content: 'No.' })
  return request
}

/** Twice round, so that each hears what the last one sent. */
export async function syncAll(...memories: Memory[]): Promise<void> {
  for (const memory of [...memories, ...memories]) await memory.sync()
}
