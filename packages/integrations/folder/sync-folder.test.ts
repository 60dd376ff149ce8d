import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { defineSchema } from 'factweave'
import { fileKeys, syncFolder } from 'factweave/folder'
import { describe, expect, onTestFinished, test } from 'vitest'
import { readFiles, writeFiles } from '../../../test/support/folders.js'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { FILES, machine, meet, pair } from '../../../test/support/machines.js'
import { seeded } from '../../../test/support/random.js'
import { tempDir } from '../../../test/support/temp-dir.js'

describe('merging', () => {
  test('two folders edited offline converge, with both sets of edits', async () => {
    const [a, b] = await pair(FILES)
    a.write({ 'CLAUDE.md': '# Rules\nONE\ntwo\nthree\n', 'a.md': 'from a' })
    b.write({ 'CLAUDE.md': '# Rules\none\ntwo\nthree\nfour\n' })
    b.remove('.claude')
    await meet(a, b)
    const expected = { 'CLAUDE.md': '# Rules\nONE\ntwo\nthree\nfour\n', 'a.md': 'from a', 'AGENTS.md': 'Be brief\n' }
    expect([a.read(), b.read()]).toEqual([expected, expected])
    expect(readdirSync(a.dir)).not.toContain('.claude')
  })

  test('an edit made while the sync was stopped does not undo what arrived meanwhile', async () => {
    const [a, b] = await pair(FILES)
    a.write({ 'CLAUDE.md': '# Rules\nzero\none\ntwo by a\nthree\n' })
    await a.sync()
    exchange(a.memory, b.memory)
    b.write({ 'CLAUDE.md': '# Rules\none\ntwo by b\n' })
    await meet(a, b)
    expect(b.read()['CLAUDE.md'].split('\n').sort()).toEqual(['', '# Rules', 'one', 'two by a', 'two by b', 'zero'])
    expect(a.read()).toEqual(b.read())
    expect(b.events).toContain('conflict CLAUDE.md')
  })

  test('a copy that was there before the first sync is joined, not doubled', async () => {
    const a = machine({ 'CLAUDE.md': 'top\nonly a\nmiddle\nend\n', 'same.md': 'x\ny\n' })
    const b = machine({ 'CLAUDE.md': 'top\r\nmiddle\r\nonly b\r\nend', 'same.md': 'x\ny\n' })
    await a.sync()
    exchange(a.memory, b.memory)
    await meet(a, b)
    expect(a.read()).toEqual({ 'CLAUDE.md': 'top\nonly a\nmiddle\nonly b\nend\n', 'same.md': 'x\ny\n' })
    expect(b.read()).toEqual(a.read())
  })

  test('copies that were each first synced offline share their lines', async () => {
    const a = machine({ 'CLAUDE.md': 'top\nonly a\nmiddle\nend\n' })
    const b = machine({ 'CLAUDE.md': 'top\nmiddle\nonly b\nend\n' })
    await meet(a, b)
    for (const { read } of [a, b]) expect(read()).toEqual({ 'CLAUDE.md': 'top\nonly a\nmiddle\nonly b\nend\n' })
  })

  test.each(['deleter', 'editor'])('an edit outlives a deletion, when the %s syncs first', async (first) => {
    const [deleter, editor] = await pair(FILES)
    deleter.remove('CLAUDE.md')
    editor.write({ 'CLAUDE.md': `${FILES['CLAUDE.md']}four\n` })
    await { deleter, editor }[first].sync()
    exchange(deleter.memory, editor.memory)
    await meet(deleter, editor)
    expect(deleter.read()['CLAUDE.md']).toBe('# Rules\none\ntwo\nthree\nfour\n')
  })

  test.each([1, 2, 3])('random edits on three machines lose no line and repeat none, seed %i', async (seed) => {
    const random = seeded(seed)
    const machines = [...(await pair({ 'a.md': 'start\n' })), machine()]
    await meet(...machines)
    const expected = new Set(['start'])
    for (let step = 0; step < 60; step++) {
      const one = random.pick(machines)
      const lines = one.read()['a.md'].split('\n').slice(0, -1)
      if (lines.length > 3 && random.chance(0.3)) expected.delete(lines.splice(random.int(lines.length), 1)[0])
      lines.splice(random.int(lines.length + 1), 0, `line ${step}`)
      expected.add(`line ${step}`)
      one.write({ 'a.md': `${lines.join('\n')}\n` })
      if (random.chance(0.5)) await one.sync()
      if (random.chance(0.4)) exchange(one.memory, random.pick(machines).memory)
    }
    await meet(...machines)
    expect(machines[0].read()['a.md'].trimEnd().split('\n').sort()).toEqual([...expected].sort())
    for (const { read } of machines) expect(read()).toEqual(machines[0].read())
  })
})

describe('keeping', () => {
  test('any bytes arrive exactly, and a file that nobody edited is never written', async () => {
    const [a, b] = await pair({
      'crlf.md': '\ufeffa\r\nb\nc\r  ',
      'empty.md': '',
      'latin.md': Buffer.from('caf\xe9\n\xff\xed\xa0\x80', 'latin1'),
      'wide.md': Buffer.from('\ufeff住\r\n😀', 'utf16le'),
      'emoji 💀.md': '💀\n\n\n',
      'skills/pdf/fill.py': 'print(1)\n',
    })
    expect(b.read('hex')).toEqual(a.read('hex'))
    const size = a.memory.changes().length
    await meet(a, b)
    expect(a.events.filter((event) => !event.startsWith('stored'))).toEqual([])
    expect(a.memory.changes().length).toBe(size)
  })

  test('a rewritten file keeps its mode', async () => {
    const [a, b] = await pair(FILES)
    chmodSync(join(b.dir, 'AGENTS.md'), 0o600)
    a.write({ 'AGENTS.md': 'Be kind\n' })
    await meet(a, b)
    expect([b.read()['AGENTS.md'], statSync(join(b.dir, 'AGENTS.md')).mode & 0o777]).toEqual(['Be kind\n', 0o600])
  })

  test.each([
    ['missing', ['.']],
    ['emptied', ['CLAUDE.md', 'AGENTS.md', '.claude']],
    ['emptied but for its hidden folders', ['CLAUDE.md', 'AGENTS.md']],
  ])('a folder that is %s is restored, and deletes nothing', async (_, paths) => {
    const [a, b] = await pair(FILES)
    a.remove(...paths)
    await meet(a, b)
    expect([a.read(), b.read()]).toEqual([FILES, FILES])
  })

  test('a folder that was replaced deletes nothing, and renaming the only file is a rename', async () => {
    const [a, b] = await pair(FILES)
    renameSync(a.dir, `${a.dir}.old`)
    a.write({ 'AGENTS.md': FILES['AGENTS.md'] })
    await meet(a, b)
    expect(b.read()).toEqual(FILES)
    const [c, d] = await pair({ 'old.md': 'text' })
    renameSync(join(c.dir, 'old.md'), join(c.dir, 'new.md'))
    await meet(c, d)
    expect(d.read()).toEqual({ 'new.md': 'text' })
  })

  test('a lost memory is filled from the folder, and a stale or damaged state repeats no line', async () => {
    const a = machine(FILES)
    await a.sync()
    const empty = localMemory(defineSchema(fileKeys))
    const backup = tempDir()
    cpSync(a.stateDir, backup, { recursive: true })
    await syncFolder(empty, a.dir, { stateDir: a.stateDir })
    expect([empty.entries(), a.read()]).toEqual([a.memory.entries(), FILES])

    // As after a crash between writing the file and noting it.
    a.memory.set('file.AGENTS.md', 'Be brief\nBe kind\n')
    await a.sync()
    a.write({ 'AGENTS.md': 'First\nBe brief\nBe kind\n' })
    cpSync(backup, a.stateDir, { recursive: true })
    await a.sync()
    writeFileSync(join(a.stateDir, readdirSync(a.stateDir)[0], 'state.json'), '{"format":1,"fi')
    await a.sync()
    expect(a.read()).toEqual({ ...FILES, 'AGENTS.md': 'First\nBe brief\nBe kind\n' })
  })

  test('erasing a file removes it from the folder', async () => {
    const [a, b] = await pair(FILES)
    a.memory.erase('file.AGENTS.md')
    await meet(a, b)
    expect(Object.keys({ ...a.read(), ...b.read() })).not.toContain('AGENTS.md')
  })
})

describe('bounds', () => {
  test('writes nothing outside the folder, through no link, and no file of another kind', async () => {
    const a = machine()
    const outside = join(a.dir, '..')
    writeFiles(outside, { 'target.md': 'private' })
    symlinkSync(outside, join(a.dir, 'linked'))
    symlinkSync(join(outside, 'target.md'), join(a.dir, 'link.md'))
    const paths = [
      '../out.md',
      join(outside, 'absolute.md'),
      'a/../../out.md',
      '..\\out.md',
      'linked/out.md',
      'link.md',
      '.git/skills/x/y',
      '.GIT/x.md',
      '.g\u200cit/x.md',
      '.factweave/x.md',
      'run.sh',
    ]
    for (const path of paths) a.memory.set(`file.${path}`, 'from elsewhere')
    await a.sync()
    expect(readFiles(outside)).toEqual({ 'target.md': 'private' })
    expect(a.events).toEqual(paths.sort().map((path) => `skipped ${path}`))
    expect(a.memory.get('file.link.md')).toBe('from elsewhere')
  })

  test('reads no secrets, code, backups or dependencies, and names what is too large or not text', async () => {
    const ignored = [
      '.env',
      'main.ts',
      'a.md~',
      '.#a.md',
      'node_modules/x/README.md',
      'skills/x/.env',
      'skills/x/SKILL.md.tmp.41.7',
    ]
    const a = machine({
      ...Object.fromEntries(ignored.map((path) => [path, 'x'])),
      'big.md': 'x'.repeat(2 ** 20 + 1),
      'skills/x/logo.png': Buffer.of(1, 0, 2),
      'ok.md': 'x',
    })
    await a.sync()
    expect(a.events).toEqual(['failed big.md', 'skipped skills/x/logo.png', 'stored ok.md'])
  })

  test('opens a state of format 1, and refuses a later one', async () => {
    const golden = new URL('golden/state-1.json', import.meta.url)
    const a = machine({ 'a.md': 'old\n' })
    await a.sync()
    const file = join(a.stateDir, readdirSync(a.stateDir)[0], 'state.json')
    writeFileSync(file, readFileSync(golden))
    a.memory.set('file.a.md', 'new\n')
    await a.sync()
    expect(a.read()).toEqual({ 'a.md': 'new\n' })
    writeFileSync(file, '{"format":2}')
    await expect(a.sync()).rejects.toThrow(withCode('unsupported_version'))
  })
})

describe('watching', () => {
  async function watching(files) {
    const a = machine(files)
    await a.sync()
    const stopping = new AbortController()
    const ended = a.sync({ watch: true, signal: stopping.signal, settleMs: 20 })
    onTestFinished(() => {
      stopping.abort()
      return ended
    })
    return a
  }

  test('follows atomic saves, new folders, deletions and the memory', async () => {
    const a = await watching(FILES)
    for (const text of ['first\n', 'second\n']) {
      renameSync(join(a.dir, 'AGENTS.md'), join(a.dir, 'AGENTS.md~'))
      a.write({ 'AGENTS.md.tmp': text })
      renameSync(join(a.dir, 'AGENTS.md.tmp'), join(a.dir, 'AGENTS.md'))
      await expect.poll(() => a.memory.get('file.AGENTS.md')).toBe(text)
    }
    a.write({ 'new/deep/a.md': 'new' })
    a.remove('CLAUDE.md')
    a.memory.set('file.remote.md', 'remote')
    await expect
      .poll(() => [...a.events.slice(5)].sort())
      .toEqual(['retracted CLAUDE.md', 'stored new/deep/a.md', 'written remote.md'])
    await expect(a.sync({ timeoutMs: 0 })).rejects.toThrow(withCode('storage_failed', /being synced already/))
  })

  test('waits for a folder that has gone', async () => {
    const a = await watching(FILES)
    a.memory.set('file.ready.md', '')
    await expect.poll(() => a.events).toContain('written ready.md')
    a.remove('.')
    await expect.poll(() => a.events).toContain('failed .')
    mkdirSync(a.dir)
    a.memory.retract('file.ready.md')
    await expect.poll(() => a.read()).toEqual(FILES)
  })
})
