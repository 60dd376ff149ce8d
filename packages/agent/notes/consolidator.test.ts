import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, erase, fact } from '../../core/index.js'
import { note, notes, startConsolidator } from '../public.js'

const schema = defineSchema({ city: fact(z.string()), steps: counter() })

function start(...args) {
  const consolidator = startConsolidator(...args)
  onTestFinished(consolidator.stop)
  return consolidator
}

/** A consolidator that waits until the test lets it answer. */
function held(memory, write) {
  const gate = { calls: 0 }
  const opened = new Promise((resolve) => {
    gate.open = resolve
  })
  const consolidator = start(memory, async () => {
    gate.calls++
    await opened
    return write
  })
  return Object.assign(gate, consolidator)
}

afterEach(() => vi.useRealTimers())

test('a note shows at once, and becomes facts with its time and evidence in one commit', async () => {
  const memory = localMemory(schema)
  const { noteId } = note(memory, 'I moved to Porto', { saidAt: 5000, evidence: { messages: ['m1'] } })
  const tails = []
  memory.subscribe(() => tails.push(notes(memory)))
  const consolidator = start(
    memory,
    async ({ text }) =>
      (tx) =>
        tx.set('city', text.split(' ').at(-1)),
  )
  expect(notes(memory)).toMatchObject([{ id: noteId, text: 'I moved to Porto' }])
  await consolidator.idle()
  expect(tails).toEqual([[]])
  expect(memory.explain('city').winner).toMatchObject({
    value: 'Porto',
    source: 'inferred',
    saidAt: 5000,
    evidence: { messages: [noteId, 'm1'] },
  })
})

test('a note needs text and a source, and a retry adds none', () => {
  const memory = localMemory(schema, { source: undefined })
  expect(() => note(memory, ' ', { source: 'stated' })).toThrow(withCode('invalid_value'))
  expect(() => note(memory, 'x')).toThrow(withCode('missing_source'))
  const [first, second] = [0, 1].map(() => note(memory, 'x', { source: 'stated', idempotencyKey: 'call' }))
  expect([second.id, notes(memory).length]).toEqual([first.id, 1])
})

test('it writes on the view that it read, so what arrived meanwhile survives', async () => {
  const memory = localMemory(schema, { source: 'inferred' })
  note(memory, 'Start counting again')
  const gate = held(memory, (tx) => tx.retract('steps'))
  await expect.poll(() => gate.calls).toBe(1)
  memory.increment('steps', 7, { saidAt: 0 })
  gate.open()
  await gate.idle()
  expect(memory.get('steps')).toBe(7)
})

test('two consolidators count nothing twice, even where they split a note differently', async () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  note(a, 'I walked 40 steps')
  exchange(a, b)
  const whole = async () => (tx) => tx.increment('steps', 40)
  const halves = async () => (tx) => [tx.increment('steps', 20), tx.increment('steps', 20)]
  await Promise.all([start(a, whole).idle(), start(a, halves).idle(), start(b, halves).idle()])
  exchange(a, b)
  expect([a.get('steps'), b.get('steps')]).toEqual([40, 40])
})

test('a throw, a hang and a bad write are retried ever later, leave the note visible, and hold up no other', async () => {
  vi.useFakeTimers()
  const memory = localMemory(schema)
  note(memory, 'hard', { source: 'observed' })
  note(memory, 'easy')
  const answers = [
    () => Promise.reject(new Error('model down')),
    () => new Promise(() => {}),
    async () => (tx) => tx.set('city', 'Porto', { source: 'stated' }),
    async () => (tx) => tx.set('city', 'Porto'),
  ]
  const times = []
  start(memory, async ({ text }) => (text === 'hard' ? answers[times.push(Date.now()) - 1]() : undefined), {
    timeoutMs: 10,
  })
  await vi.advanceTimersByTimeAsync(3500)
  expect(notes(memory).map(({ text }) => text)).toEqual(['hard'])
  expect(memory.errors.map(({ code }) => code)).toEqual(['callback_failed', 'timeout', 'invalid_argument'])
  await vi.advanceTimersByTimeAsync(4000)
  expect([memory.get('city'), notes(memory)]).toEqual(['Porto', []])
  expect(times[3] - times[2]).toBeGreaterThan(times[2] - times[1])
})

test.each([
  ['the note is erased', (memory, noteId) => erase(memory, { message: noteId })],
  ['the memory closes', (memory) => memory.close()],
])('nothing is written if %s during the call', async (_, interrupt) => {
  const memory = localMemory(schema)
  const { noteId } = note(memory, 'I moved to Porto')
  const gate = held(memory, (tx) => tx.set('city', 'Porto'))
  await expect.poll(() => gate.calls).toBe(1)
  await interrupt(memory, noteId)
  gate.open()
  await new Promise((resolve) => setImmediate(resolve))
  expect([memory.get('city'), memory.errors]).toEqual([undefined, []])
})
