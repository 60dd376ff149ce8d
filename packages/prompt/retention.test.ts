import { expect, test } from 'vitest'
import { bytesOf, call, chat, contents, device, extend, reply, schema } from '../../test/prompt/support.js'
import { exchange, withCode } from '../../test/support/local-memory.js'
import { erase, rangesOf, replicaOf } from '../core/index.js'
import { openThread, subjectOf, toText } from './public.js'
import { prunableRecords } from './retention.js'

const SECRET = 'marker-7f3a'

async function expectGone(memory, thread) {
  const turn = await chat(thread, 'Next')
  expect(turn.rebase).toBe('erasure')
  expect(toText(turn) + bytesOf(memory)).not.toContain(SECRET)
  expect(extend(await chat(thread, 'And next'), turn)).toBe(true)
}

test.for([
  ['a key', (memory) => memory.set('pin', SECRET), (memory) => memory.erase('pin')],
  ['a member', (memory) => memory.add('todos', SECRET), (memory) => memory.erase('todos', { member: SECRET })],
])('erasing %s reaches changes, snapshots, summaries and an offline device', async ([, write, remove]) => {
  const [memory, offline] = [device(), device()]
  const thread = openThread(memory, 'chat')
  await chat(thread, 'One')
  write(memory)
  await chat(thread, 'Two')
  await thread.compact({ summarize: () => `It is ${SECRET}`, keep: 0 })
  exchange(memory, offline)
  remove(memory)
  const theirs = openThread(offline, 'offline')
  expect(toText(await chat(theirs, 'Hi'))).toContain(SECRET)
  exchange(memory, offline)
  await expectGone(memory, thread)
  await expectGone(offline, theirs)
})

test('erasing a message takes its summary, and leaves the rest in order', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  for (const text of ['One', SECRET, 'Three']) await chat(thread, text)
  await thread.compact({ summarize: () => SECRET, keep: 2 })
  for (const { id } of thread.messages.slice(2, 4)) erase(memory, { message: id })
  expect(contents(openThread(memory, 'chat'))).toEqual(['One', 'Re: One', 'Three', 'Re: Three'])
  await expectGone(memory, thread)
})

test('a summary with too many sources to list goes with any erasure that it has not seen', async () => {
  const [memory, offline] = [device(), device()]
  const keys = Array.from({ length: 150 }, (_, index) => `${index}`.padEnd(900, 'k'))
  memory.commit((tx) => keys.map((key) => tx.set(key, 1)))
  memory.erase(keys[0])
  const thread = openThread(memory, 'chat')
  await chat(thread, 'One')
  exchange(memory, offline)
  await thread.compact({ summarize: () => SECRET, keep: 0 })
  expect(toText(await chat(thread, 'Two'))).toContain(SECRET)
  offline.erase(keys[99])
  exchange(memory, offline)
  await expectGone(memory, thread)
})

test('erasing a key takes a tool result that repeats it', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(reply([call('c')]))
  thread.append({
    role: 'tool',
    content: [{ type: 'tool-result', id: 'c', output: SECRET, about: [subjectOf.key('pin')] }],
  })
  await chat(thread, 'One')
  memory.erase('pin')
  await expectGone(memory, thread)
})

test.for(['message', 'thread'])('erasing a %s takes a recalled item that is about it', async (kind) => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const recall = () => [{ id: 'item', text: SECRET, about: [subjectOf[kind]('old')] }]
  expect(toText(await chat(thread, 'One', { recall }))).toContain(SECRET)
  erase(memory, { [kind]: 'old' })
  await expectGone(memory, thread)
})

test('erasing a thread takes its messages and its own facts, and no other thread', async () => {
  const memory = device()
  const [thread, other] = [openThread(memory, 'chat', { schema }), openThread(memory, 'other')]
  thread.facts.set('pin', SECRET)
  await chat(thread, SECRET)
  const turn = await chat(other, 'Hi')
  erase(memory, { thread: 'chat' })
  expect(bytesOf(memory)).not.toContain(SECRET)
  expect(toText(await chat(thread, 'Anew'))).not.toContain(SECRET)
  expect(extend(await chat(other, 'Again'), turn)).toBe(true)
})

test("a shared memory's erasure reaches this space's journals, and a new value is shown again", async () => {
  const [memory, agent] = [device(), device({ space: 'agent' })]
  agent.set('pin', SECRET)
  const thread = openThread(memory, 'chat', { shared: [agent] })
  await chat(thread, 'One')
  await thread.compact({ summarize: () => SECRET, keep: 0 })
  expect(bytesOf(memory)).toContain(SECRET)
  agent.erase('pin')
  agent.set('pin', 'renewed')
  await expectGone(memory, thread)
  expect(toText(await thread.prepare())).toContain('renewed')
})

test('an erasure while a hook or a summarizer runs is not undone', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  memory.set('pin', SECRET)
  const sections = ({ view }) => {
    if (view.get('pin')) memory.erase('pin')
    return []
  }
  expect(toText(await chat(thread, 'One', { sections }))).not.toContain(SECRET)
  memory.set('pin', SECRET)
  const summarize = () => memory.erase('pin') && SECRET
  await expect(thread.compact({ summarize, keep: 0 })).rejects.toThrow(withCode('stale_read'))
  expect(bytesOf(memory)).not.toContain(SECRET)
})

test('pruning takes idle journals and the pieces that only they name, then idle threads', async () => {
  let now = 0
  const memory = device({ now: () => now })
  const replica = replicaOf(memory)
  const prune = (policy) =>
    replica.commit((draft) => draft.record('prune', { ranges: rangesOf(prunableRecords(draft.basis, policy)) }))
  const [old, recent] = ['old', 'recent'].map((id) => openThread(memory, id))
  memory.set('name', 'Ana')
  for (const city of ['Lisbon', 'Porto']) memory.set('city', city) && (await chat(old, 'Hi'))
  now = 100
  const turn = await chat(recent, 'Hi')
  prune({ journalsBefore: 50 })
  expect(bytesOf(memory)).not.toContain('city: \\"Lisbon')
  expect(extend(await chat(recent, 'Again'), turn)).toBe(true)
  expect(contents(old)).toHaveLength(4)
  expect((await chat(old, 'Back')).rebase).toBe('pruning')
  prune({ threadsBefore: 200 })
  expect([contents(old), replica.ledger.topics('piece').size, memory.get('city')]).toEqual([[], 0, 'Porto'])
})
