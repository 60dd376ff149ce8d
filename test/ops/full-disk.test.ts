import { expect, test } from 'vitest'
import { startServe } from '../support/cli.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device } from './devices.js'
import { failure, httpClient, scrape } from './http-client.js'

/** The kernel fails each write that would take a file past about 500 KB, part way through as on a full disk. */
const SMALL_FILES = ['sh', '-c', 'ulimit -f 1000 && exec "$@"', 'sh']

test('a disk that takes no more gives errors and no acknowledgement, serves reads, and loses nothing', async () => {
  const data = tempDir()
  const { url, stop } = await startServe(['--data', data, '--no-auth'], { launcher: SMALL_FILES })
  const api = httpClient(url)
  const phone = await device(url)
  const value = 'x'.repeat(100_000)
  const acknowledged = {}
  let answer = { status: 200 }
  for (let index = 0; answer.status === 200 && index < 50; index++) {
    answer = await api.set(`pref.${index}`, value)
    if (answer.status === 200) acknowledged[`pref.${index}`] = value
  }
  expect(answer).toMatchObject(failure(503, 'storage_failed'))
  expect(Object.keys(acknowledged)).toContain('pref.1')

  const receipt = phone.set('city', value + value)
  await expect.poll(() => phone.status.lastError).toBeDefined()
  expect(phone.status.unsent).toBe(1)
  expect(await api.values()).toEqual(acknowledged)
  expect((await scrape(url))['errors_total{code="storage_failed"}']).toBeGreaterThan(0)

  await stop('SIGKILL')
  await startServer({ data, port: Number(new URL(url).port) })
  phone.connect()
  await receipt.synced()
  expect(phone.entries()).toEqual(Object.entries({ city: value + value, ...acknowledged }))
})
