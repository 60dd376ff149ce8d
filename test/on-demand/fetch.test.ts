import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { fetchFound, replicaOf } from '../../packages/core/index.js'
import { device } from '../server/devices.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const held = (memory, thread) =>
  replicaOf(memory)
    .ledger.records('message', thread)
    .map(({ value }) => value.text)
const fetchPage = (memory, topic, page) =>
  fetchFound(replicaOf(memory), { of: 'topic', topic, types: ['message'], count: 9, ...page })

async function spaceWithThreads() {
  const { url } = await startServer()
  const whole = await device(url)
  for (const id of ['a', 'b']) {
    const thread = openThread(whole, id)
    for (const count of [1, 2, 3])
      thread.append({ role: 'user', content: `${id}${count}` }, { facts: (tx) => tx.set(`pref.${id}`, `${count}`) })
  }
  await whole.sync()
  return { url, whole }
}

test('a device gets the facts, fetches a page of one thread, and still has it offline', async () => {
  const [{ url }, storage] = [await spaceWithThreads(), fileStorage(tempDir())]
  const phone = await device(url, { history: 'on-demand', storage })
  await phone.sync()
  expect([phone.get('pref.a'), phone.get('pref.b')]).toEqual(['3', '3'])
  expect((await fetchPage(phone, 'a', { count: 2 })).more).toBe(true)
  await phone.close()

  const again = await device(url, { history: 'on-demand', storage })
  again.disconnect()
  expect(held(again, 'a')).toEqual(['a2', 'a3'])
  await expect(fetchPage(again, 'b')).rejects.toThrow(withCode('not_loaded'))
  again.connect()
  await fetchPage(again, 'b')
  expect(held(again, 'b')).toEqual(['b1', 'b2', 'b3'])
})

test.each([true, false])('a device counts what an erasure took of its elided clocks (online: %s)', async (isOnline) => {
  const { url, whole } = await spaceWithThreads()
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  if (!isOnline) phone.disconnect()
  erase(whole, { thread: 'a' })
  await whole.sync()
  phone.connect()
  await phone.sync()
  expect((await phone.at(whole.pin().version)).lostRecords).toBe(0)
  expect((await fetchPage(phone, 'a')).ids).toEqual([])
})
