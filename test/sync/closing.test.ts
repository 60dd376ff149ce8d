import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { clearDevice } from 'factweave'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device } from './devices.js'

/** Runs a program that has `open(options)`, `fileStorage` and `args`. Resolves once it has exited by itself. */
function runProgram(body: string, ...args: string[]) {
  const script = `
    import { counter, defineSchema, openMemory } from './packages/index.node.ts'
    import { fileStorage } from './packages/storage/file.ts'
    const args = process.argv.slice(1)
    const schema = defineSchema({ steps: counter() })
    const open = (options) => openMemory({ schema, space: 'u1', source: 'stated', ...options })
    ${body}`
  const flags = ['--import', 'tsx', '--input-type=module', '--eval', script]
  return promisify(execFile)(process.execPath, [...flags, ...args], { timeout: 25_000 })
}

test.each([
  ['no storage', undefined],
  ['a failing storage', indexedDbStorage()],
])('with %s, close() delivers a write made before the socket opened', async (_, storage) => {
  const { url } = await startServer()
  const script = await device({ url, storage })
  const synced = script.set('city', 'Lisbon').synced()
  await script.close()
  const reader = await device({ url })
  expect([await reader.sync(), reader.get('city')]).toEqual([await synced, 'Lisbon'])
  expect(script.errors).not.toContainEqual(withCode('unsent_writes'))
})

test('close() reports writes that it leaves on no disk, unless they are discarded on purpose', async () => {
  const { url, server } = await startServer()
  await server.close()
  const broken = memoryDisk()
  broken.broken.add('append')
  broken.broken.add('compact')
  const isReported = async (options, end = (memory) => memory.close()) => {
    const memory = await device(options)
    memory.set('city', 'Lisbon')
    await end(memory)
    return memory.errors.some(({ code }) => code === 'unsent_writes')
  }
  expect(await isReported({ url })).toBe(true)
  expect(await isReported({ storage: broken.storage() })).toBe(true)
  expect(await isReported({ url, storage: memoryDisk().storage() })).toBe(false)
  expect(await isReported({})).toBe(false)
  expect(await isReported({ url }, (memory) => clearDevice(memory, { discardUnsent: true }))).toBe(false)
})

test('an onWake that cannot be stopped is reported, and the memory still saves and closes', async () => {
  const { url } = await startServer()
  const memory = await device({ url, storage: memoryDisk().storage(), onWake: () => ({ remove() {} }) })
  memory.set('city', 'Lisbon')
  await memory.close()
  expect(memory.status).toMatchObject({ unsaved: 0, lastError: { code: 'callback_failed' } })
})

test('a wait that times out says why the server has not answered', async () => {
  const { url, server } = await startServer()
  await server.close()
  const memory = await device({ url })
  await expect.poll(() => memory.errors.length).toBeGreaterThan(0)
  await expect(memory.sync({ timeoutMs: 1 })).rejects.toThrow(withCode('timeout', /not be reached.*ECONNREFUSED/))
})

test('Node exits after close, and the last write is sent', async () => {
  const { url } = await startServer()
  const program = `
    const [url, dir] = args
    const memories = await Promise.all(Array.from({ length: 12 }, () => open({ url })))
    memories.push(await open({ url, storage: fileStorage(dir) }))
    for (const memory of memories) {
      await memory.sync()
      memory.increment('steps')
      await memory.close()
    }`
  expect((await runProgram(program, url, tempDir())).stderr).toBe('')
  const reader = await device({ url })
  await expect.poll(() => reader.get('steps')).toBe(13)
})

test('Node exits after disconnect, with a dozen memories left open', async () => {
  const { url } = await startServer()
  const program = `
    const memories = await Promise.all(Array.from({ length: 12 }, () => open({ url: args[0] })))
    for (const memory of memories) await memory.sync()
    for (const memory of memories) memory.disconnect()`
  expect((await runProgram(program, url)).stderr).toBe('')
})

test('a program with no server that forgets close() saves and exits, even with a storage that never works', async () => {
  const [dir, file] = [tempDir(), join(tempDir(), 'not a folder')]
  writeFileSync(file, '')
  const program = `
    const [working, failing] = await Promise.all(args.map((dir) => open({ storage: fileStorage(dir) })))
    await failing.increment('steps').saved().catch(({ code }) => console.log(code))
    working.increment('steps')`
  expect((await runProgram(program, dir, file)).stdout).toBe('storage_failed\n')
  expect((await device({ storage: fileStorage(dir) })).get('steps')).toBe(1)
})
