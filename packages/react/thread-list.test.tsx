// @vitest-environment happy-dom
import { act, cleanup, configure, renderHook, waitFor } from '@testing-library/react'
import { StrictMode } from 'react'
import { afterEach, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { device } from '../../test/server/devices.js'
import { startServer } from '../../test/support/server.js'
import { erase } from '../core/index.js'
import { openThread } from '../prompt/public.js'
import { useThreads } from './public.js'

configure({ asyncUtilTimeout: 20_000 })
afterEach(cleanup)

test.each(['all', 'on-demand'])('useThreads pages, and follows other devices (history: %s)', async (history) => {
  const { url } = await startServer()
  const whole = await device(url, { WebSocket })
  const say = (id, saidAt) => openThread(whole, id).append({ role: 'user', content: 'Hello' }, { saidAt })
  for (const [saidAt, id] of [...'abcdefg'].entries()) say(id, saidAt)
  await whole.sync()
  const phone = await device(url, { WebSocket, history })
  const { result } = renderHook(() => useThreads(phone, { limit: 2 }), { wrapper: StrictMode })
  const shows = (ids, state = {}) =>
    waitFor(() => {
      expect(result.current.threads.map(({ id }) => id).join('')).toBe(ids)
      expect(result.current).toMatchObject({ isLoading: false, mayBeIncomplete: false, error: undefined, ...state })
    })
  await shows('gf', { hasMore: true })
  act(() => result.current.loadMore())
  await shows('gfed')
  openThread(whole, 'a').setInfo({ pinned: true, title: 'Pinned' })
  await shows('agfe')
  await waitFor(() => expect(result.current.threads[0]).toMatchObject({ title: 'Pinned', updatedAt: 0 }))
  say('e', 9)
  await shows('aegf')
  openThread(whole, 'g').setInfo({ archived: true })
  erase(whole, { thread: 'f' })
  await shows('aedc')

  act(() => phone.disconnect())
  await shows('aedc', { mayBeIncomplete: true })
  openThread(whole, 'a').setInfo({ pinned: false })
  await whole.sync()
  act(() => phone.connect())
  await shows('edcb', { hasMore: true })
  act(() => result.current.loadMore())
  await shows('edcba', { hasMore: false })
  const before = result.current
  await act(() => phone.set('city', 'Lisbon').synced())
  expect(result.current).toBe(before)
})
