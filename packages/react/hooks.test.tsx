// @vitest-environment happy-dom
import { act, cleanup, configure, renderHook, waitFor } from '@testing-library/react'
import { lazy, StrictMode, Suspense, useState } from 'react'
import { flushSync } from 'react-dom'
import { hydrateRoot } from 'react-dom/client'
import { renderToString } from 'react-dom/server'
import { afterEach, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../test/support/local-memory.js'
import { openMemory } from '../client/public.js'
import { defineSchema, erase, fact, set } from '../core/index.js'
import { openThread } from '../prompt/public.js'
import { useConflicts, useFact, useFacts, useMemory, useMessages, useStatus, useThread } from './public.js'

// The default of one second is too short on a busy machine.
configure({ asyncUtilTimeout: 20_000 })

const schema = defineSchema({
  city: fact(z.string()),
  dinner: fact(z.string(), { merge: 'manual' }),
  'pref.*': fact(z.object({ score: z.number() })),
  todos: set(z.string()),
})

afterEach(() => {
  cleanup()
  vi.useRealTimers()
})

/** Every result that the hook rendered with. */
function rendersOf(hook) {
  const results = []
  renderHook(() => results.push(hook()))
  return results
}

test('useFact renders for a new value of its key, and for nothing else', () => {
  const memory = localMemory(schema)
  const renders = rendersOf(() => useFact(memory, 'pref.tea'))
  act(() => void memory.set('pref.tea', { score: 1 }))
  act(() => void memory.set('city', 'Lisbon'))
  act(() => void memory.set('pref.tea', { score: 1 }))
  act(() => void memory.set('pref.tea', { score: 9 }, { source: 'inferred' }))
  act(() => void memory.erase('pref.tea'))
  expect(renders).toEqual([undefined, { score: 1 }, undefined])
})

test('useFact follows another key or memory, and a merge', () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  a.set('city', 'Lisbon')
  const initialProps = [undefined, 'city']
  const { result, rerender } = renderHook((props) => useFact(...props), { initialProps, wrapper: StrictMode })
  expect(result.current).toBeUndefined()
  rerender([a, 'todos'])
  expect(result.current).toEqual([])
  rerender([b, 'city'])
  expect(result.current).toBeUndefined()
  act(() => exchange(a, b))
  expect(result.current).toBe('Lisbon')
})

test('a fact appears and expires by its window, with no write, and unmounting leaves no timer', () => {
  vi.useFakeTimers({ now: 0 })
  const day = 86_400_000
  const memory = localMemory(schema)
  memory.set('city', 'Rome', { validFrom: day, validTo: 60 * day })
  const renders = rendersOf(() => useFact(memory, 'city'))
  for (const days of [1, 58, 1]) act(() => void vi.advanceTimersByTime(days * day))
  expect(renders).toEqual([undefined, 'Rome', undefined])
  act(() => void memory.set('city', 'Oslo', { validTo: 99 * day }))
  cleanup()
  expect(vi.getTimerCount()).toBe(0)
})

test('a fact that expired while timers stood still goes at the next render, or within a minute', () => {
  vi.useFakeTimers({ now: 0 })
  const hour = 3_600_000
  const memory = localMemory(schema)
  memory.set('city', 'Rome', { validTo: hour })
  const [rendered, idle] = [1, 2].map(() => renderHook(() => useFact(memory, 'city')))
  vi.setSystemTime(8 * hour)
  rendered.rerender()
  expect(rendered.result.current).toBeUndefined()
  act(() => void vi.advanceTimersByTime(60_000))
  expect(idle.result.current).toBeUndefined()
})

test('no render shows half of a commit, though a subscriber forces one before every hook has heard', () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  const renders = new Set()
  memory.subscribe((change) => flushSync(() => result.current(change)))
  const { result } = renderHook(() => {
    renders.add(
      [useFact(memory, 'city'), useFact(memory, 'dinner'), useMessages(thread).length, memory.get('city')].join(),
    )
    return useState()[1]
  })
  const facts = (tx) => [tx.set('city', 'Rome'), tx.set('dinner', '7')]
  act(() => void thread.append({ role: 'user', content: 'Rome at 7' }, { facts }))
  expect([...renders]).toEqual([',,0,', 'Rome,7,1,Rome'])
})

test('useFacts keeps the identity of each pair that has not changed', () => {
  const memory = localMemory(schema)
  memory.set('pref.tea', { score: 1 })
  const renders = rendersOf(() => useFacts(memory))
  act(() => void memory.set('city', 'Lisbon'))
  expect(renders[1][1]).toBe(renders[0][0])
})

test('useFacts reads a prefix, a list written inline, or everything', () => {
  const memory = localMemory(schema)
  const [prefixed, listed, all] = [
    () => useFacts(memory, 'pref.'),
    () => useFacts(memory, ['todos', 'city']),
    () => useFacts(memory),
  ].map(rendersOf)
  act(() => void memory.set('pref.tea', { score: 1 }))
  act(() => void memory.set('city', 'Lisbon'))
  act(() => void memory.set('city', 'Lisbon'))
  expect(prefixed).toEqual([[], [['pref.tea', { score: 1 }]]])
  expect(listed).toEqual([[], [['city', 'Lisbon']]])
  expect(all).toEqual([[], prefixed[1], memory.entries()])
})

test('useConflicts renders when a conflict comes and when it goes', () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  const renders = rendersOf(() => useConflicts(a))
  act(() => void a.set('dinner', '7'))
  b.set('dinner', '8')
  act(() => exchange(a, b))
  act(() => void a.set('city', 'Lisbon'))
  act(() => void a.resolve('dinner', '8'))
  expect(renders.map((conflicts) => conflicts.map(({ key }) => key))).toEqual([[], ['dinner'], []])
})

test('useConflicts drops a quote when its message is erased', () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  const { id } = openThread(a, 'chat').append({ role: 'user', content: 'At 7, after the clinic' })
  a.set('dinner', '7', { evidence: { messages: [id], quote: 'after the clinic' } })
  b.set('dinner', '8')
  exchange(a, b)
  const { result } = renderHook(() => useConflicts(a))
  expect(JSON.stringify(result.current)).toContain('clinic')
  act(() => void erase(a, { message: id }))
  expect(result.current).toEqual(a.conflicts())
  expect(JSON.stringify(result.current)).not.toContain('clinic')
})

test('useStatus with a field renders for that field alone', async () => {
  const memory = await openMemory({ schema, space: 'u1' })
  const connections = rendersOf(() => useStatus(memory, 'connection'))
  const unsent = rendersOf(() => useStatus(memory, 'unsent'))
  const whole = rendersOf(() => useStatus(memory))
  await act(() => memory.close())
  expect(connections).toEqual(['local', 'closed'])
  expect(unsent).toEqual([0])
  expect(whole.at(-1)).toBe(memory.status)
})

test('useThread keeps its handle, and renders for its own messages alone', async () => {
  const [memory, shared] = [localMemory(schema), localMemory(schema, { space: 'team' })]
  const renders = rendersOf(() => useThread(memory, 'chat', { shared: [shared] }))
  const [{ thread }] = renders
  act(() => void thread.append({ role: 'user', content: 'Hello' }))
  await act(() => thread.prepare())
  act(() => void openThread(memory, 'other').append({ role: 'user', content: 'Elsewhere' }))
  act(() => void memory.set('city', 'Lisbon'))
  expect(renders.map(({ messages }) => messages.map(({ content }) => content))).toEqual([[], ['Hello']])
  expect(renders[1].thread).toBe(thread)
})

test('useThread follows another id, and waits for a shared memory that is not open yet', () => {
  const [memory, team] = [localMemory(schema), localMemory(schema, { space: 'team' })]
  openThread(memory, 'a').append({ role: 'user', content: 'Hello' })
  const useChat = ([id, shared]) => useThread(memory, id, { shared: [shared] })
  const { result, rerender } = renderHook(useChat, { initialProps: ['a', undefined], wrapper: StrictMode })
  expect(result.current).toEqual({
    thread: undefined,
    messages: [],
    hasEarlier: false,
    loadEarlier: expect.any(Function),
    isLoading: true,
    error: undefined,
  })
  rerender(['a', team])
  expect(result.current.messages).toHaveLength(1)
  rerender(['b', team])
  expect([result.current.thread.id, result.current.messages]).toEqual(['b', []])
})

test('a render that changes nothing gives the same results', () => {
  const memory = localMemory(schema)
  const { result, rerender } = renderHook(() => [
    useMemory(() => new Promise(() => {})),
    useThread(memory, 'chat'),
    useFacts(memory, ['city']),
    useConflicts(memory),
    useFact(memory, 'todos'),
  ])
  const first = result.current
  rerender()
  expect(result.current.map((value, index) => value === first[index])).toEqual(first.map(() => true))
})

test.each([
  ['shared as one memory', (memory) => useThread(memory, 'chat', { shared: memory }), /list of memories/],
  ['a promise of a memory', (memory) => useFact(Promise.resolve(memory), 'city'), /Expected a memory/],
  ['a promise, in useConflicts', (memory) => useConflicts(Promise.resolve(memory)), /Expected a memory/],
])('%s is an error that says so', (_, useWrongly, message) => {
  const memory = localMemory(schema)
  const Page = () => void useWrongly(memory)
  expect(() => renderToString(<Page />)).toThrow(withCode('invalid_argument', message))
})

test('a memory that opens after its component has gone is closed', async () => {
  const memory = await openMemory({ schema, space: 'u1' })
  let finish
  const { unmount } = renderHook(() => useMemory(() => new Promise((resolve) => (finish = resolve))))
  await expect.poll(() => finish).toBeDefined()
  unmount()
  finish(memory)
  await expect.poll(() => memory.status.connection).toBe('closed')
})

test('under StrictMode useMemory opens once for each key, never shows the last user, and closes', async () => {
  const opened = []
  const shown = []
  const useUser = (space) => {
    const { memory } = useMemory(async () => {
      opened.push(await openMemory({ schema, space }))
      return opened.at(-1)
    }, space)
    shown.push([space, memory?.space ?? space])
    return memory
  }
  const { result, rerender, unmount } = renderHook(useUser, { initialProps: 'ana', wrapper: StrictMode })
  await waitFor(() => expect(result.current?.space).toBe('ana'))
  rerender('bo')
  await waitFor(() => expect(result.current?.space).toBe('bo'))
  unmount()
  await expect.poll(() => opened.map(({ status }) => status.connection)).toEqual(['closed', 'closed'])
  expect(shown.filter(([wanted, got]) => wanted !== got)).toEqual([])
})

test('useMemory gives the error of a memory that cannot open', async () => {
  const { result } = renderHook(() => useMemory(() => openMemory({ schema, space: '' })))
  await waitFor(() => expect(result.current.error?.code).toBe('invalid_argument'))
})

test('rendering on a server opens nothing, and hydrates without a mismatch', async () => {
  const open = vi.fn(async () => {
    const memory = localMemory(schema)
    memory.set('city', 'Lisbon')
    return memory
  })
  function Page() {
    const { memory } = useMemory(open)
    const lists = [useFacts(memory), useConflicts(memory), useThread(memory, 'chat').messages]
    return <p>{[useFact(memory, 'city'), useStatus(memory, 'connection'), lists.flat().length].join()}</p>
  }
  const element = document.createElement('div')
  element.innerHTML = renderToString(<Page />)
  expect(element.textContent).toBe(',connecting,0')
  expect(open).not.toHaveBeenCalled()

  const onRecoverableError = vi.fn()
  const root = await act(async () => hydrateRoot(element, <Page />, { onRecoverableError }))
  await waitFor(() => expect(element.textContent).toBe('Lisbon,local,1'))
  expect(onRecoverableError).not.toHaveBeenCalled()
  act(() => root.unmount())
})

test('a memory that opens first does not discard server HTML that has yet to hydrate', async () => {
  const memory = localMemory(schema)
  memory.set('city', 'Lisbon')
  const open = vi.fn(async () => memory)
  const City = (props) => <p>{useFact(props.memory, 'city') ?? 'No city'}</p>
  const Page = ({ Child }) => (
    <Suspense fallback="Spinner">
      <Child memory={useMemory(open).memory} />
    </Suspense>
  )
  const element = document.createElement('div')
  element.innerHTML = renderToString(<Page Child={City} />)
  let arrive
  const code = new Promise((resolve) => (arrive = resolve))
  const onRecoverableError = vi.fn()
  const root = await act(async () => hydrateRoot(element, <Page Child={lazy(() => code)} />, { onRecoverableError }))
  expect(open).toHaveResolved()
  expect(element.textContent).toBe('No city')
  await act(async () => arrive({ default: City }))
  expect(element.textContent).toBe('Lisbon')
  expect(onRecoverableError).not.toHaveBeenCalled()
  act(() => root.unmount())
})
