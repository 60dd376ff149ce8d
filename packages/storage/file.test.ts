import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { open as openFile } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterEach, expect, it, vi } from 'vitest'
import { withCode } from '../../test/support/local-memory.js'
import { bytesOf, faults, openHandle, storageContract } from '../../test/support/storage-contract.js'
import { bytesUnder } from '../../test/support/stored-bytes.js'
import { tempDir } from '../../test/support/temp-dir.js'
import { crc32 } from '../core/index.js'
import { fileStorage } from './file.js'
import { frameOf } from './files/log-format.js'

const probe = await openFile(new URL(import.meta.url))
const fileMethods = Object.getPrototypeOf(probe)
const { write, writeFile, sync, datasync } = fileMethods
await probe.close()

afterEach(() => vi.restoreAllMocks())

const logIn = (dir) => join(dir, readdirSync(dir)[0], 'log')

function editLog(dir, edit) {
  const bytes = readFileSync(logIn(dir))
  edit(bytes)
  writeFileSync(logIn(dir), bytes)
}

const corrupt = (dir, text) => editLog(dir, (bytes) => (bytes[bytes.indexOf(text)] ^= 1))

async function filled(...texts) {
  const dir = tempDir()
  const open = () => openHandle(fileStorage(dir))
  const handle = open()
  for (const text of texts) await handle.append(bytesOf(text))
  return { dir, open, handle }
}

storageContract('File storage', () => {
  const dir = tempDir()
  const { step, failStep } = faults()
  for (const [method, original] of Object.entries({ write, writeFile, sync, datasync })) {
    vi.spyOn(fileMethods, method).mockImplementation(async function (...parameters) {
      if (!step()) return original.apply(this, parameters)
      // A full disk takes some of the bytes first.
      if (parameters.length) await write.call(this, parameters[0], 0, 20, parameters[3])
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' })
    })
  }
  return {
    storage: () => fileStorage(dir),
    failStep,
    bytes: () => bytesUnder(dir),
    corrupt: (text) => corrupt(dir, text),
    upgrade: () =>
      editLog(dir, (bytes) => {
        bytes['factweave-log'.length] = 2
        bytes.writeUInt32BE(crc32(bytes.subarray(0, 28)), 28)
      }),
  }
})

it('syncs an append to the disk before it resolves', async () => {
  const { handle } = await filled('one')
  const [written, synced] = [vi.spyOn(fileMethods, 'write'), vi.spyOn(fileMethods, 'datasync')]
  await handle.append(bytesOf('two'))
  expect(synced).toHaveBeenCalledAfter(written)
  expect(synced).toHaveResolved()
})

it('drops a torn tail without alarm, and appends in its place', async () => {
  const { dir, open, handle } = await filled('one')
  appendFileSync(logIn(dir), frameOf(bytesOf('torn'.repeat(50))).subarray(0, -1))
  const reader = open()
  expect(await reader.texts()).toEqual(['one'])
  await handle.append(bytesOf('two'))
  expect(await reader.texts()).toEqual(['two'])
  expect(reader.damaged).not.toHaveBeenCalled()
  expect(bytesUnder(dir).includes('torn')).toBe(false)
})

it('reads and appends past a damaged header and a damaged last frame', async () => {
  const { dir, open } = await filled('one', 'last')
  corrupt(dir, '\x01')
  corrupt(dir, 'last')
  await open().append(bytesOf('two'))
  const reader = open()
  expect(await reader.texts()).toEqual(['one', 'two'])
  expect(reader.damaged).toHaveBeenCalledTimes(2)
})

it('sets damaged bytes aside in a routine compaction, and deletes them in an erasing one', async () => {
  const { dir, open } = await filled('one', 'xx-precious', 'two')
  corrupt(dir, 'xx-precious')
  await open().compact(() => bytesOf('all'), { keepDamaged: true })
  expect(readFileSync(`${logIn(dir)}.damaged`).includes('precious')).toBe(true)
  await open().compact(() => bytesOf('all'))
  expect(bytesUnder(dir).includes('precious')).toBe(false)
})

it('deletes the draft that a crash left, along with the old log', async () => {
  const { dir, handle } = await filled('one')
  for (const erase of [() => handle.compact(() => bytesOf('all')), handle.clear]) {
    writeFileSync(join(logIn(dir), '../draft'), 'a long old-secret'.repeat(20))
    await erase()
    expect(bytesUnder(dir).includes('old-secret')).toBe(false)
  }
})

it.each([
  ['folder', (dir) => dir],
  ['log', logIn],
])('does not call an append saved when the %s was deleted under it', async (_, pathIn) => {
  const { dir, open, handle } = await filled('one')
  rmSync(pathIn(dir), { recursive: true })
  await expect(handle.append(bytesOf('two'))).rejects.toThrow(withCode('storage_failed', /deleted/))
  await handle.compact(() => bytesOf('all'))
  expect(await open().texts()).toEqual(['all'])
})

it('gives any space a short, plain, private folder inside its own', async () => {
  const dir = tempDir()
  for (const space of ['../../x', 'NUL', 'a.', '<>:"|?*\\', 'é'.repeat(1024)]) {
    await openHandle(fileStorage(pathToFileURL(dir)), space).append(bytesOf('one'))
  }
  expect(readdirSync(dir)).toEqual(Array(5).fill(expect.stringMatching(/^\w{1,32}-[0-9a-f]{32}$/)))
  if (process.platform !== 'win32') expect(statSync(logIn(dir)).mode & 0o077).toBe(0)
})

it('says what is wrong with a path', async () => {
  const file = join(tempDir(), 'file')
  writeFileSync(file, '')
  expect(() => fileStorage(undefined)).toThrow(withCode('invalid_argument', /folder/))
  await expect(openHandle(fileStorage(file)).read()).rejects.toThrow(withCode('storage_failed', /ENOTDIR/))
})

it('opens format 1', async () => {
  const dir = tempDir()
  cpSync(new URL('golden/file-1', import.meta.url), dir, { recursive: true })
  const handle = openHandle(fileStorage(dir))
  expect(await handle.texts()).toEqual(['one', 'two'])
  expect(await handle.note('n', (text) => text)).toBe('text')
})
