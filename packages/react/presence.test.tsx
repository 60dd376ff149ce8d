// @vitest-environment happy-dom
import { act, cleanup, configure, renderHook, waitFor } from '@testing-library/react'
import { StrictMode } from 'react'
import { renderToString } from 'react-dom/server'
import { afterEach, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { presence } from '../client/public.js'
import { defineSchema } from '../core/index.js'
import { Hub } from '../server/hub.js'
import { memoryStore } from '../server/store/memory-store.js'
import { usePresence } from './public.js'

// The default of one second is too short on a busy machine.
configure({ asyncUtilTimeout: 20_000 })
afterEach(cleanup)

async function setUp() {
  const hub = new Hub({ auth: false, store: memoryStore() })
  onTestFinished(() => hub.close())
  const open = (actor) => hub.open({ schema: defineSchema({}), space: 'u1', actor })
  return { memory: await open('ana'), agent: presence(await open('agent')), open }
}

const statesOf = ({ peers }) => peers.map(({ state }) => state)

test('usePresence shows the others once there is a memory, and keeps its identity with an inline type', async () => {
  const { memory, agent } = await setUp()
  const { result, rerender } = renderHook((given) => usePresence(given, z.string()), { wrapper: StrictMode })
  result.current.set('before the memory')
  expect(result.current.peers).toEqual([])
  rerender(memory)
  agent.set('thinking')
  act(() => result.current.set('typing'))
  await waitFor(() => expect([result.current, agent].map(statesOf)).toEqual([['thinking'], ['typing']]))
  const before = result.current
  rerender(memory)
  expect(result.current).toBe(before)
  await act(() => memory.close())
  expect(result.current.peers).toEqual([])
  result.current.set('after the memory')
})

test('unmounting clears the state of the component that set it, and no other', async () => {
  const { memory, agent } = await setUp()
  const [earlier, later] = [1, 2].map(() => renderHook(() => usePresence(memory)))
  earlier.result.current.set('first')
  later.result.current.set('second')
  earlier.unmount()
  await waitFor(() => expect(statesOf(agent)).toEqual(['second']))
  later.unmount()
  await waitFor(() => expect(statesOf(agent)).toEqual([undefined]))
})

test('a render on a server shows nobody, and does not join', async () => {
  const { memory, open } = await setUp()
  const Count = () => usePresence(memory).peers.length
  expect(renderToString(<Count />)).toBe('0')
  expect(presence(await open('late')).peers.map(({ actor }) => actor)).toEqual(['agent'])
})
