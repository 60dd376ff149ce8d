import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, fact, history, set, text } from '../../core/index.js'
import { listThreads, openThread, toText } from '../../prompt/public.js'
import { note, notes, prune, startConsolidator } from '../public.js'

const schema = defineSchema({
  city: fact(z.string()),
  dose: fact(z.number(), { merge: 'manual' }),
  todos: set(z.string()),
  steps: counter(),
  pad: text(),
})

function withClock() {
  const clock = { time: 1000 }
  return [localMemory(schema, { now: () => clock.time }), clock]
}

test('replaced claims go on every replica, no value changes, and a view says what it lost', async () => {
  const [memory, clock] = withClock()
  const write = (round) =>
    memory.commit((tx) => {
      tx.set('city', `town ${round}`)
      tx.set('dose', round)
      tx[round % 2 ? 'remove' : 'add']('todos', 'x')
      tx.retract('steps')
      tx.increment('steps', round)
      tx.set('pad', `title\nline ${round}\nend\n`)
    })
  write(0)
  const [early, peer] = [memory.pin(), localMemory(schema)]
  for (let round = 1; round < 10; round++) {
    clock.time += 1000
    write(round)
  }
  peer.merge(memory.changes())
  const values = memory.entries()

  const plan = await prune(memory, { claimsBefore: 8000 }, { dryRun: true })
  expect([plan.receipt, early.lostRecords]).toEqual([undefined, 0])
  expect((await prune(memory, { claimsBefore: 8000 })).records).toEqual(plan.records)
  exchange(memory, peer)
  expect([memory.entries(), peer.entries()]).toEqual([values, values])
  expect(history(peer, 'city').map(({ value }) => value)).toEqual(['town 7', 'town 8', 'town 9'])
  expect(history(peer, 'dose')).toHaveLength(10)
  expect(early.lostRecords).toBeGreaterThan(0)
  expect(await prune(memory, { claimsBefore: 8000 })).toEqual({ receipt: undefined, records: {}, urls: [] })
})

test('only consolidated notes go', async () => {
  const [memory] = withClock()
  note(memory, 'done with')
  const consolidator = startConsolidator(memory, async () => undefined)
  await consolidator.idle()
  consolidator.stop()
  note(memory, 'still raw')
  expect((await prune(memory, { notesBefore: 5000 })).records).toEqual({ note: 1 })
  expect(notes(memory).map((one) => one.text)).toEqual(['still raw'])
})

test('an idle thread loses its journal and later itself, while a busy one keeps its prefix', async () => {
  const [memory, clock] = withClock()
  const speak = async (id) => {
    const thread = openThread(memory, id)
    thread.append({ role: 'user', content: `Hello at ${clock.time}` })
    return toText(await thread.prepare({ instructions: 'Help.' }))
  }
  memory.set('city', 'Porto')
  await speak('idle')
  clock.time = 9000
  const busy = await speak('busy')
  expect((await prune(memory, { journalsBefore: 5000 })).records).toEqual({ journal: 1 })
  expect(openThread(memory, 'idle').messages).toHaveLength(1)
  await prune(memory, { threadsBefore: 5000 })
  expect(listThreads(memory)).toHaveLength(1)
  expect(toText(await openThread(memory, 'busy').prepare({ instructions: 'Help.' }))).toBe(busy)
})

test('a policy needs a valid cut-off', async () => {
  const [memory] = withClock()
  await expect(prune(memory, {})).rejects.toThrow(withCode('invalid_argument', /claimsBefore/))
  await expect(prune(memory, { claimsBefore: 'last year' })).rejects.toThrow(withCode('invalid_argument'))
})
