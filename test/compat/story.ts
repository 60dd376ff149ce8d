import type { Memory } from 'factweave'
import type { Build } from './builds.js'
import { ask, askWithTool, DOOMED, openChat, syncAll } from './reading.js'

/** A device, with the build that runs it. */
export interface Device {
  readonly build: Build
  readonly memory: Memory
}

/** Facts of every kind, some of them written by both devices while apart. */
export async function writeFacts({ memory: a }: Device, { memory: b }: Device): Promise<void> {
  a.set('city', 'Lisbon')
  a.commit((tx) => {
    tx.set('address', { street: 'Rua <São> João 🏠', floor: 2 })
    tx.set('dose', 5)
    tx.set('diary', 'Monday\nTuesday\n')
    tx.add('todos', 'pack')
    tx.set('key.pet', 'cat')
  })
  await syncAll(a, b)
  b.disconnect()
  a.set('city', 'Porto', { session: 's1', step: 'move' })
  b.set('city', 'Faro', { source: 'inferred', confidence: 0.6 })
  a.set('mood', 'tired', { saidAt: '2025-01-01' })
  b.set('mood', 'rested', { source: 'observed', saidAt: '2025-01-02' })
  a.set('diary', 'Sunday\nMonday\nTuesday\n')
  b.set('diary', 'Monday\nTuesday\nWednesday\n')
  a.remove('todos', 'pack')
  b.add('todos', 'unpack')
  a.retract('key.pet')
  b.set('key.job', 'baker', { validFrom: '2020-01-01', validTo: '2021-01-01' })
  for (const [index, memory] of [a, b].entries()) {
    memory.set('dose', 10 + index)
    memory.append('visits', `visit ${index}`, { saidAt: `2025-02-0${index + 1}` })
    memory.increment('steps', 100, { idempotencyKey: 'walk' })
    memory.increment('steps', 1)
    memory.set('best', 7 + index)
    memory.set('lowest', 3 + index)
  }
  b.connect()
  await syncAll(a, b)
}

/** What `writeFacts` leaves. */
export const FACTS = {
  address: { floor: 2, street: 'Rua <São> João 🏠' },
  best: 8,
  city: 'Porto',
  diary: 'Sunday\nMonday\nTuesday\nWednesday\n',
  dose: 5,
  lowest: 3,
  mood: 'rested',
  steps: 102,
  todos: ['unpack'],
  visits: ['visit 0', 'visit 1'],
}

/** The thread `chat`, with a quote, facts of its own, an edit, a summary and tool calls; and the thread `agent`. */
async function converse({ build, memory }: Device): Promise<void> {
  const chat = openChat(build, memory)
  chat.append(
    { role: 'user', content: 'I drink green tea.' },
    { facts: (tx) => tx.set('key.tea', 'green', { evidence: { quote: 'green tea' } }) },
  )
  chat.facts.set('topic', 'drinks')
  await ask(build, chat, 'What goes with it?')
  const typo = chat.append({ role: 'user', content: 'And cofee?' })
  chat.edit(typo.id, 'And coffee?')
  await ask(build, chat, 'Well?')
  await chat.compact({ keep: 2, summarize: () => 'They spoke of tea.' })
  await askWithTool(build, chat, 'call-1')

  const agent = build.createAgent(memory, { tools: ['remember'] })
  const thread = build.openThread(memory, 'agent')
  thread.append({ role: 'user', content: 'I ride a bike.' })
  const turn = await thread.prepare(agent.context)
  const call = { id: 'call-2', name: 'remember', input: { key: 'key.ride', value: 'bike', quote: 'I ride a bike' } }
  thread.append({ role: 'assistant', content: [{ type: 'tool-call', ...call }] })
  thread.append({ role: 'tool', content: [await agent.run(call, turn)] })
}

/** One note that has become a fact, and one that has not. */
async function takeNotes({ build, memory }: Device): Promise<void> {
  build.note(memory, 'I play the oboe.')
  const consolidator = build.startConsolidator(memory, async () => (tx) => tx.set('key.plays', 'oboe'))
  await consolidator.idle()
  consolidator.stop()
  build.note(memory, 'Ask about the ferry.')
}

/** A key, a member, a message and a thread, written by one device and erased by the other. */
async function writeAndErase(writer: Device, eraser: Device): Promise<void> {
  const { build, memory } = writer
  memory.set('key.secret', `${DOOMED} key`)
  memory.add('todos', `${DOOMED} member`)
  const kept = openChat(build, memory, 'censored')
  const { id } = kept.append({ role: 'user', content: `${DOOMED} message` })
  memory.set('key.cited', 'stays', { evidence: { messages: [id], quote: DOOMED } })
  await ask(build, kept, 'This stays.')
  await ask(build, openChat(build, memory, 'private'), `${DOOMED} thread`)
  await syncAll(memory, eraser.memory)
  const targets = [
    { key: 'key.secret' },
    { key: 'todos', member: `${DOOMED} member` },
    { message: id },
    { thread: 'private' },
  ]
  for (const target of targets) eraser.build.erase(eraser.memory, target)
  await syncAll(eraser.memory, memory)
  memory.set('key.secret', 'stated afresh')
}

/** Leaves records of every sort in a space. Resolves to the last request of the thread `chat`. */
export async function tellStory(a: Device, b: Device): Promise<string[]> {
  a.memory.set('key.pruned', 'first')
  a.memory.set('key.pruned', 'second')
  await a.build.prune(a.memory, { claimsBefore: '9999-01-01' })
  await writeFacts(a, b)
  await writeAndErase(a, b)
  await syncAll(a.memory, b.memory)
  await converse(b)
  await takeNotes(a)
  await syncAll(a.memory, b.memory)
  const request = await ask(a.build, openChat(a.build, a.memory), 'Anything new?')
  await syncAll(a.memory, b.memory)
  return request
}
