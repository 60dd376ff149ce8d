// @vitest-environment happy-dom
import { act, cleanup, configure, renderHook, waitFor } from '@testing-library/react'
import { StrictMode } from 'react'
import { afterEach, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { idsOf, longThread, phoneOf } from '../../test/on-demand/tails.js'
import { device } from '../../test/server/devices.js'
import { withCode } from '../../test/support/local-memory.js'
import { startServer } from '../../test/support/server.js'
import { useThread } from './public.js'

configure({ asyncUtilTimeout: 20_000 })
afterEach(cleanup)

test('useThread says why it could not load, loads once online, pages back and follows', async () => {
  const { url } = await startServer()
  const whole = await longThread(await device(url, { WebSocket }), 3)
  const phone = await phoneOf(url, { WebSocket })
  phone.disconnect()
  const { result } = renderHook(() => useThread(phone, 't'), { wrapper: StrictMode })
  expect(result.current).toMatchObject({ isLoading: true, messages: [], hasEarlier: false })
  await waitFor(() => expect(result.current).toMatchObject({ isLoading: false, error: withCode('not_loaded') }))
  expect(() => result.current.thread.append({ role: 'user', content: 'Hi' })).toThrow(withCode('not_loaded'))

  act(() => phone.connect())
  await waitFor(() => expect(result.current).toMatchObject({ isLoading: false, error: undefined, hasEarlier: true }))
  const { length } = result.current.messages
  act(() => result.current.loadEarlier())
  expect(result.current.isLoading).toBe(true)
  await waitFor(() => expect(result.current.isLoading).toBe(false))
  whole.append({ role: 'user', content: 'Live' })
  await waitFor(() => expect(idsOf(result.current.messages)).toEqual(idsOf(whole.messages).slice(-length - 51)))

  const again = renderHook(() => useThread(phone, 't')).result
  expect(again.current.messages.at(-1).content).toBe('Live')
})

test('useThread starts a new thread offline', async () => {
  const phone = await phoneOf((await startServer()).url, { WebSocket })
  phone.disconnect()
  const { result } = renderHook(() => useThread(phone, 'new', { isNew: true }))
  act(() => void result.current.thread.append({ role: 'user', content: 'Hi' }))
  expect(result.current).toMatchObject({ isLoading: false, error: undefined, messages: [{ content: 'Hi' }] })
})
