// @vitest-environment happy-dom
import { configure, fireEvent, within } from '@testing-library/react'
import { expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, erase, fact, list, max, replicaOf, set, text } from '../../core/index.js'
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
  tags: set(z.string()),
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
  fireEvent.input(screen.getByLabelText('Filter keys and values'), { target: { value: 'k.499' } })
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

/** The second tap comes at the same place and moment as the first. */
async function tap(button, at = 10) {
  const event = new MouseEvent('click', { bubbles: true, cancelable: true, detail: 1, clientX: at, clientY: at })
  button.dispatchEvent(Object.defineProperty(event, 'timeStamp', { value: 1 }))
  await new Promise((resolve) => setTimeout(resolve))
}

test("a double tap on a member's × removes one member, and Undo brings it back", async () => {
  const memory = localMemory(schema)
  for (const tag of ['a', 'b', 'c']) memory.add('tags', tag)
  const { screen } = await mounted(mountMemoryPanel, memory)
  await tap(screen.getByText('tags'), 200)
  for (const _ of [1, 2]) await tap(screen.getAllByText('×')[0])
  expect(memory.get('tags')).toEqual(['b', 'c'])
  expect(screen.getByText('Removed a from tags')).toBeTruthy()
  await tap(screen.getByText('Undo'), 400)
  expect(memory.get('tags')).toEqual(['a', 'b', 'c'])

  await tap(screen.getByText('Forget'), 100)
  expect(memory.get('tags')).toEqual([])
  await tap(screen.getByText('Undo'), 400)
  expect(memory.get('tags')).toEqual(['a', 'b', 'c'])

  await tap(screen.getAllByText('×')[0])
  memory.erase('tags', { member: 'a' })
  await expect.poll(() => screen.queryByText(/Removed/)).toBeNull()
})

test('a double tap on Keep settles one conflict, and Undo opens it again', async () => {
  const manual = defineSchema({ '*': fact(z.string(), { merge: 'manual' }) })
  const [a, b] = [localMemory(manual), localMemory(manual)]
  for (const key of ['dinner', 'lunch']) {
    a.set(key, 'early', { saidAt: 1 })
    b.set(key, 'late', { saidAt: 2 })
  }
  exchange(a, b)
  const open = (memory) => memory.conflicts().map(({ key, claims }) => [key, ...claims.map(({ value }) => value)])
  const before = open(a)
  const { screen } = await mounted(mountMemoryPanel, a)
  for (const _ of [1, 2]) await tap(screen.getAllByText('Keep')[0])
  expect([a.get('dinner'), open(a)]).toEqual(['early', before.slice(1)])
  await tap(screen.getByText('Undo'), 400)
  exchange(a, b)
  expect([open(a), open(b)]).toEqual([before, before])
})

test('a counter that is corrected on two devices, one offline, has the corrected total', async () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  a.increment('steps', 1000)
  exchange(a, b)
  for (const memory of [a, b]) {
    const { screen, panel } = await mounted(mountMemoryPanel, memory)
    await edit(screen, 'steps', '100')
    panel.unmount()
  }
  exchange(a, b)
  expect([a.get('steps'), b.get('steps')]).toEqual([100, 100])
})

test.each([
  ['best', (memory) => memory.set('best', 9), '5', 5],
  ['steps', (memory) => memory.increment('steps', 9), '0', 0],
])('%s can be edited downward', async (key, fill, typed, expected) => {
  const memory = localMemory(schema)
  fill(memory)
  await edit((await mounted(mountMemoryPanel, memory)).screen, key, typed)
  expect(memory.get(key)).toBe(expected)
})

test('a row names the value that was replaced, and not a guess that had lost to it', async () => {
  const memory = localMemory(schema)
  memory.set('zip', 'Lisbon')
  memory.set('zip', 'Oslo', { source: 'inferred' })
  const { screen } = await mounted(mountMemoryPanel, memory)
  const summary = () => screen.getByLabelText('zip').querySelector('.meta').textContent
  expect(summary()).toMatch(/beat Oslo, a guess$/)
  await edit(screen, 'zip', 'Porto')
  await expect.poll(summary).toMatch(/^Stated replaced Lisbon$/)
  memory.set('zip', 'Porto')
  memory.set('zip', 'Rome', { source: 'inferred' })
  await expect.poll(summary).toMatch(/replaced Lisbonbeat Rome, a guess$/)
})

test('every member and claim of a large set can be reached, and a filter finds a value', async () => {
  const memory = localMemory(schema)
  for (let index = 10; index < 90; index++) memory.add('tags', `tag ${index}`)
  memory.set('zip', 'Lisbon')
  const { screen, root } = await mounted(mountMemoryPanel, memory)
  const count = (selector) => root.querySelectorAll(selector).length
  fireEvent.click(screen.getByText('tags'))
  for (const label of ['Show 30 more', 'Show 20 of 60 more', 'Show 40 more'])
    fireEvent.click(await screen.findByText(label))
  await expect.poll(() => [count('.members li'), count('.claims li')]).toEqual([80, 80])

  const filter = (value) => fireEvent.input(screen.getByRole('searchbox'), { target: { value } })
  filter('TAG 89')
  await expect.poll(() => [count('.fact'), root.querySelector('.members').textContent]).toEqual([1, 'tag 89×'])
  filter('lisb')
  await expect.poll(() => root.querySelector('.fact').getAttribute('aria-label')).toBe('zip')
})

test('the history slider reaches the first write, whatever has been said or written since', async () => {
  let time = 0
  const memory = localMemory(schema, { now: () => ++time })
  memory.set('zip', 'N1')
  for (let age = 0; age < 1100; age++) memory.set('age', age)
  const thread = openThread(memory, 'chat')
  for (let turn = 0; turn < 1100; turn++) thread.append({ role: 'user', content: 'Hello' })
  const { screen, root } = await mounted(mountMemoryPanel, memory)
  fireEvent.input(screen.getByLabelText('History', { selector: 'input' }), { target: { value: '0' } })
  await expect.poll(() => Array.from(root.querySelectorAll('.value'), (one) => one.textContent)).toEqual(['N1'])
})
