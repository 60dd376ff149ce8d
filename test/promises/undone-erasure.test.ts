import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device, syncAll } from '../sync/devices.js'

function flipIn(dir: string, text: string) {
  const log = join(dir, readdirSync(dir)[0], 'log')
  const bytes = readFileSync(log)
  bytes[bytes.indexOf(text)] ^= 1
  writeFileSync(log, bytes)
}

test.for([
  ['"salt"', { city: 'Ghent', 'key.a': 'x' }],
  ['"key.a"', { 'key.a': 'x' }],
])('after a flipped byte in %s, beside or in an unsent erasure, the replicas agree', async ([text, facts]) => {
  const [{ url }, dir] = [await startServer(), tempDir()]
  const options = { url, storage: fileStorage(dir) }
  const before = await device(options)
  before.set('city', 'Ghent')
  await before.set('key.a', 'x').synced()
  before.disconnect()
  await before.erase('city').saved()
  await before.close()
  flipIn(dir, text)
  const offline = await device(options)
  offline.disconnect()
  await offline.close()
  expect(offline.errors[0]).toEqual(withCode('storage_failed', /An erasure .* may be among what was lost/))
  const [after, other] = [await device(options), await device({ url })]
  await syncAll(after, other)
  for (const memory of [after, other]) expect(Object.fromEntries(memory.entries())).toEqual(facts)
})

test('with no server, a merge brings back what a damaged erasure took', async () => {
  const dir = tempDir()
  const [before, other] = [await device({ storage: fileStorage(dir) }), await device()]
  await before.set('city', 'Ghent').saved()
  other.merge(before.changes())
  await before.erase('city').saved()
  await before.close()
  flipIn(dir, '"salt"')
  const after = await device({ storage: fileStorage(dir) })
  after.merge(other.changes())
  expect(after.get('city')).toBe('Ghent')
})
