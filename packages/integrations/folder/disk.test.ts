import { mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { syncFolder } from 'factweave/folder'
import { expect, onTestFinished, test, vi } from 'vitest'
import { exchange, withCode } from '../../../test/support/local-memory.js'
import { FILES, machine, meet, pair } from '../../../test/support/machines.js'
import { tempDir } from '../../../test/support/temp-dir.js'
import { readFile, removeFile } from './disk.js'

/** The real disk, but below `caseless` it finds a name in any case, as on macOS and Windows. */
const disk = vi.hoisted(() => ({ caseless: undefined, beforeRename: undefined }))
vi.mock('node:fs', async (original) => {
  const fs = await original()
  const { basename, dirname, join } = await import('node:path')
  function spelled(path) {
    if (!disk.caseless || !String(path).startsWith(`${disk.caseless}/`)) return path
    const [folder, name] = [spelled(dirname(path)), basename(path)]
    const names = fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? fs.readdirSync(folder) : []
    return join(folder, names.find((other) => other.toLowerCase() === name.toLowerCase()) ?? name)
  }
  const calls = ['lstatSync', 'readFileSync', 'readdirSync', 'unlinkSync', 'mkdirSync', 'openSync']
  return {
    ...fs,
    ...Object.fromEntries(calls.map((call) => [call, (path, ...rest) => fs[call](spelled(path), ...rest)])),
    renameSync(from, to) {
      disk.beforeRename?.()
      fs.renameSync(spelled(from), to)
    },
  }
})

function use(settings) {
  Object.assign(disk, settings)
  onTestFinished(() => void Object.assign(disk, { caseless: undefined, beforeRename: undefined }))
}
const failures = (...machines) => machines.flatMap(({ events }) => events.filter((event) => /^(fail|skip)/.test(event)))

test('a file replaced by a folder, and that folder by a file', async () => {
  const [a, b] = await pair({ ...FILES, 'skills/x/notes': 'file\n' })
  for (const files of [{ 'skills/x/notes/a.md': 'inside\n' }, { 'skills/x/notes': 'again\n' }]) {
    a.remove('skills/x/notes')
    a.write(files)
    await meet(a, b)
    expect([a.read(), b.read()]).toEqual(Array(2).fill({ ...FILES, ...files }))
  }
  expect(failures(a, b)).toEqual([])
})

test('a file here and a folder there, of one name, both stay and are reported', async () => {
  const [a, b] = [machine({ 'x.md': 'file' }), machine({ 'x.md/y.md': 'inside' })]
  await meet(a, b)
  await meet(a, b)
  expect([a.read(), b.read()]).toEqual([{ 'x.md': 'file' }, { 'x.md/y.md': 'inside' }])
  expect(new Set(failures(a, b))).toEqual(new Set(['failed x.md/y.md', 'failed x.md']))
})

test.each([0, 1])('a rename that changes only the case, where machine %i ignores case', async (index) => {
  const machines = await pair({ ...FILES, 'notes.md': 'x\n' })
  use({ caseless: machines[index].dir })
  renameSync(join(machines[0].dir, 'notes.md'), join(machines[0].dir, 'Notes.md'))
  await meet(...machines)
  await meet(...machines)
  for (const { read } of machines) expect(read()).toEqual({ ...FILES, 'Notes.md': 'x\n' })
  expect(failures(...machines)).toEqual([])
})

test('two names that one disk cannot tell apart overwrite nothing', async () => {
  const files = { 'A.md': 'upper', 'a.md': 'lower', 'Docs/x.md': 'x', 'docs/y.md': 'y' }
  const [a, b] = [machine(files), machine()]
  use({ caseless: b.dir })
  await meet(a, b)
  await meet(a, b)
  expect([a.read(), b.read()]).toEqual([files, { 'A.md': 'upper', 'Docs/x.md': 'x' }])
  expect(new Set(failures(b))).toEqual(new Set(['failed a.md', 'failed docs/y.md']))
})

test('a file that is edited during the pass that would remove it is kept', async () => {
  const [a, b] = await pair(FILES)
  a.remove('CLAUDE.md')
  a.write({ 'AGENTS.md': 'changed\n' })
  await a.sync()
  exchange(a.memory, b.memory)
  const read = readFile(b.dir, 'CLAUDE.md')
  b.write({ 'CLAUDE.md': 'edited meanwhile\n' })
  expect(removeFile(b.dir, 'CLAUDE.md', read)).toBe(false)
  await meet(a, b)
  expect(a.read()['CLAUDE.md']).toBe('edited meanwhile\n')
})

test('an edit to a file that cannot be written is stored once, however often the watch tries', async () => {
  const [a, b] = await pair(FILES)
  a.write({ 'AGENTS.md': 'Be brief\nfrom a\n' })
  await a.sync()
  exchange(a.memory, b.memory)
  b.write({ 'AGENTS.md': 'from b\nBe brief\n' })
  const stopping = new AbortController()
  let tries = 0
  use({
    beforeRename() {
      if (++tries === 3) stopping.abort()
      b.write({ 'wake.txt': '' })
      throw new Error('read-only')
    },
  })
  await b.sync({ watch: true, settleMs: 1, signal: stopping.signal })
  expect(b.events.slice(3)).toEqual(['stored AGENTS.md', 'failed AGENTS.md'])
})

test('versions in UTF-16 and UTF-8 are not mixed', async () => {
  const wide = Buffer.from('\ufeffone\r\n', 'utf16le')
  const [a, b] = [machine({ 'a.md': 'one\n' }), machine({ 'a.md': wide })]
  await a.sync()
  exchange(a.memory, b.memory)
  await meet(a, b)
  expect([a.read(), b.read('hex')]).toEqual([{ 'a.md': 'one\n' }, { 'a.md': wide.toString('hex') }])
  expect(b.events).toContain('failed a.md')
})

test('a linked skill is reported, and a link in place of our own folder is refused', async () => {
  const [a, outside] = [machine(), tempDir()]
  mkdirSync(join(a.dir, 'skills'))
  symlinkSync(outside, join(a.dir, 'skills/pdf'))
  await a.sync()
  expect(a.events).toEqual(['skipped skills/pdf/SKILL.md'])
  symlinkSync(outside, join(a.dir, '.factweave'))
  await expect(syncFolder(a.memory, a.dir)).rejects.toThrow(withCode('invalid_argument', /link/))
  expect(readdirSync(outside)).toEqual([])
})

test('a large image is skipped like a small one, and a name that is not UTF-8 is reported', async () => {
  const a = machine({ 'skills/x/photo.png': Buffer.alloc(2 ** 21) })
  // Only Linux allows such a name.
  const odd = process.platform === 'linux' ? ['failed caf\ufffd.md'] : []
  if (odd.length) writeFileSync(Buffer.concat([Buffer.from(a.dir), Buffer.from('/caf\xe9.md', 'latin1')]), 'x')
  await a.sync()
  expect(a.events).toEqual([...odd, 'skipped skills/x/photo.png'])
})
