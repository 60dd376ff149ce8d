// @vitest-environment happy-dom
import { configure, fireEvent, within } from '@testing-library/react'
import { expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, erase, fact, list, max, replicaOf, text } from '../../core/index.js'
import { openThread } from '../../prompt/public.js'
import { mountMemoryPanel, mountPromptPanel } from './public.js'

// The default of one second is too short on a busy machine.
configure({ asyncUtilTimeout: 20_000 })

const schema = defineSchema({
  zip: fact(z.string()),
  age: fact(z.number()),
  home: fact(z.object({ floor: z.number() })),
  steps: counter(),
  best: max(),
  log: list(z.string()),
  notes: text(),
  'k.*': fact(z.number()),
})

async function mounted(mount, ...parameters) {
  const parent = document.body.appendChild(document.createElement('div'))
  const panel = mount(parent, ...parameters)
  onTestFinished(panel.unmount)
  await Promise.resolve()
  const root = parent.firstChild.shadowRoot.querySelector('.panel')
  return { panel, parent, root, screen: within(root) }
}

async function edit(screen, key, typed) {
  fireEvent.click(await screen.findByText(key))
  fireEvent.click(await screen.findByText(/^(Edit|Add to)$/))
  const field = await screen.findByLabelText(/^New value|^Add to/, { selector: 'input, textarea' })
  fireEvent.input(field, { target: { value: typed } })
  await Promise.resolve()
  fireEvent.submit(field.closest('form'))
}

test.each([
  ['zip', (memory) => memory.set('zip', 'N1'), '1200', '1200'],
  ['age', (memory) => memory.set('age', 1), '41', 41],
  ['home', (memory) => memory.set('home', { floor: 1 }), '{"floor":2}', { floor: 2 }],
  ['steps', (memory) => memory.increment('steps', 70), '50', 50],
  ['best', (memory) => memory.set('best', 3), '5', 5],
  ['log', (memory) => memory.append('log', 'a', { saidAt: 0 }), 'b', ['a', 'b']],
  ['notes', (memory) => memory.set('notes', 'a\n'), 'a\nb\n', 'a\nb\n'],
])('editing %s writes a statement of the right type', async (key, fill, typed, expected) => {
  const memory = localMemory(schema, { source: 'inferred' })
  fill(memory)
  await edit((await mounted(mountMemoryPanel, memory)).screen, key, typed)
  expect(memory.get(key)).toEqual(expected)
  expect(memory.explain(key).standing.map(({ source }) => source)).toContain('stated')
})

test('a value that does not fit says why, and writes nothing', async () => {
  const memory = localMemory(schema)
  memory.set('age', 40)
  const { screen } = await mounted(mountMemoryPanel, memory)
  await edit(screen, 'age', 'old')
  expect((await screen.findByRole('alert')).textContent).toMatch(/"age" does not fit its type/)
  expect(memory.get('age')).toBe(40)
})

test('rival lines of a text can both be kept', async () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  a.set('notes', 'tea\n')
  exchange(a, b)
  a.set('notes', 'green tea\n')
  b.set('notes', 'black tea\n')
  exchange(a, b)
  const merged = a.get('notes')
  fireEvent.click((await mounted(mountMemoryPanel, a)).screen.getByText('both'))
  expect([a.conflicts(), a.get('notes')]).toEqual([[], merged])
})

test('a fact outside its window is not called forgotten or beaten', async () => {
  const memory = localMemory(schema, { now: () => 1000 })
  memory.set('age', 40, { validTo: 500 })
  memory.set('zip', 'N1')
  memory.set('zip', 'E2', { validFrom: 2000 })
  memory.retract('home')
  const { screen } = await mounted(mountMemoryPanel, memory)
  expect(screen.getByLabelText('age').textContent).toContain('not valid at this time')
  expect(screen.getByLabelText('home').textContent).toContain('forgotten')
  expect(screen.getByLabelText('zip').textContent).not.toContain('E2')
})

test('a quote leaves the panel when its message is erased', async () => {
  const memory = localMemory(schema)
  const { id } = openThread(memory, 'chat').append({ role: 'user', content: 'N1, by the clinic' })
  memory.set('zip', 'N1', { evidence: { messages: [id], quote: 'by the clinic' } })
  const { screen, root } = await mounted(mountMemoryPanel, memory)
  fireEvent.click(screen.getByText('zip'))
  await screen.findByText('by the clinic')
  erase(memory, { message: id })
  await expect.poll(() => root.textContent).not.toContain('clinic')
})

test('a large memory shows its first rows, and a filter finds the rest', async () => {
  const memory = localMemory(schema)
  memory.commit((tx) => {
    for (let index = 0; index < 500; index++) tx.set(`k.${index}`, index)
  })
  const { screen, root, panel, parent } = await mounted(mountMemoryPanel, memory)
  expect(root.querySelectorAll('.fact')).toHaveLength(100)
  fireEvent.input(screen.getByLabelText('Filter keys'), { target: { value: 'k.499' } })
  await expect.poll(() => root.querySelectorAll('.fact').length).toBe(1)
  panel.unmount()
  expect(parent.children).toHaveLength(0)
})

test('the prompt panel marks the new bytes, and drops a request once a fact in it is erased', async () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  const { panel, root, screen } = await mounted(mountPromptPanel)
  for (const content of ['first', 'second']) {
    memory.set('zip', `secret ${content}`)
    thread.append({ role: 'user', content })
    panel.show(await thread.prepare())
    thread.append({ role: 'assistant', content: 'ok' })
  }
  expect((await screen.findByLabelText('Cached prefix')).textContent).toContain('secret first')
  expect(screen.getByLabelText('New bytes').textContent).toMatch(/^(?!.*first).*secret second/s)
  memory.erase('zip')
  await screen.findByText(/no longer shown/)
  expect(root.textContent).not.toContain('secret')
  expect(() => panel.show({})).toThrow(withCode('invalid_argument'))
})

test('a turn that comes after unmounting leaves no subscription', async () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Hello' })
  const turn = await thread.prepare()
  const { panel } = await mounted(mountPromptPanel)
  const subscribe = vi.spyOn(replicaOf(memory).ledger, 'subscribe')
  panel.unmount()
  panel.show(turn)
  expect(subscribe).not.toHaveBeenCalled()
})

test('mounting names what is wrong with its arguments', () => {
  expect(() => mountMemoryPanel(null, localMemory(schema))).toThrow(withCode('invalid_argument', /element/))
  expect(() => mountMemoryPanel(document.body, Promise.resolve())).toThrow(withCode('invalid_argument', /memory/))
})
