import { defineSchema, erase, fact } from 'factweave'
import { notes } from 'factweave/agent'
import { toAnthropic } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory } from '../support/local-memory.js'
import { chat } from './harness.js'

/** The next request, and every stored byte. */
async function traces({ memory, prepare }) {
  return JSON.stringify(toAnthropic(await prepare())) + Buffer.from(memory.changes()).toString('latin1')
}

test.each([
  ['a fact', 'remember', { key: 'city', value: 'Zanzibar' }, { key: 'city' }],
  ['a write that failed', 'remember', { key: 'age', value: 'Zanzibar' }, { key: 'age' }],
  ['a set', 'remember', { key: 'todos', value: 'Zanzibar' }, { key: 'todos' }],
  ['a member', 'remember', { key: 'todos', value: '["Zanzibar"]' }, { key: 'todos', member: 'Zanzibar' }],
  ['an entry', 'remember', { key: 'trips', value: '{"to": "Zanzibar"}' }, { key: 'trips', member: { to: 'Zanzibar' } }],
  ['a free-form memory', 'remember', { value: ' Loves Zanzibar ' }, { key: 'memories', member: 'Loves Zanzibar' }],
  ['a forgotten value', 'forget', { key: 'city', value: 'Zanzibar' }, { key: 'city' }],
  ['a block', 'edit', { block: 'scratch', action: 'insert', text: 'Zanzibar' }, { key: 'pad' }],
  ['a text', 'edit', { block: 'draft.a', action: 'replace', target: 'Zanzibar', text: '' }, { key: 'draft.a' }],
])('erasing %s takes the call that held it, and no other', async (_, name, input, target) => {
  const device = chat()
  await device.say('Hi')
  await device.step(name, input)
  await device.step('remember', { key: 'best', value: '9' })
  expect(await traces(device)).toContain('Zanzibar')
  erase(device.memory, target)
  expect(await traces(device)).not.toContain('Zanzibar')
  expect(device.thread.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool'])
})

test('erasing a member leaves the calls that added others', async () => {
  const device = chat()
  await device.say('Hi')
  for (const value of ['pack', 'book']) await device.step('remember', { key: 'todos', value })
  device.memory.erase('todos', { member: 'pack' })
  expect(device.thread.messages.slice(1, -1)).toMatchObject([{ content: [{ input: { value: 'book' } }] }])
})

test('the calls of a device that was offline go too, however many in a row, and the thread goes on', async () => {
  const [phone, server] = [chat(), chat()]
  await phone.say('Hi')
  for (let step = 0; step < 6; step++) await phone.step('remember', { key: 'city', value: `Zanzibar ${step}` })
  phone.thread.append({ role: 'assistant', content: 'Noted.' })
  await phone.say('Thanks')
  server.memory.erase('city')
  exchange(phone.memory, server.memory)
  for (const device of [phone, chat({ memory: server.memory })]) {
    expect(await traces(device)).not.toContain('Zanzibar')
    expect(device.thread.messages.map(({ content }) => content)).toEqual(['Hi', 'Noted.', 'Thanks'])
  }
})

test('erasing a message takes the call that quoted it', async () => {
  const device = chat()
  await device.say('I am 41, says my Zanzibar passport')
  await device.step('remember', { key: 'age', value: '41', quote: '41, says my Zanzibar passport' })
  const [{ id }] = device.thread.messages
  await device.say('Go on')
  erase(device.memory, { message: id })
  expect(await traces(device)).not.toContain('Zanzibar')
  expect(device.memory.get('age')).toBe(41)
})

test('erasing a note takes the call that saved it', async () => {
  const device = chat({ memory: localMemory(defineSchema({ city: fact(z.string()) })), blocks: {}, toolPrefix: 'm_' })
  await device.say('Hi')
  await device.step('m_remember', { value: 'Loves Zanzibar' })
  erase(device.memory, { message: notes(device.memory)[0].id })
  expect(await traces(device)).not.toContain('Zanzibar')
})
