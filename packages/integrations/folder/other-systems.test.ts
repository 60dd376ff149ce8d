import { chmodSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { erase } from 'factweave'
import { memoryToolHandlers } from 'factweave/memory-tool'
import { exportMemory, importMemory } from 'factweave/transfer'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { machine, meet, pair } from '../../../test/support/machines.js'

const [NFC, NFD] = ['NFC', 'NFD'].map((form) => (path) => path.normalize(form))
const keysOf = ({ memory }) => memory.entries().map(([key]) => key)

describe('composed and decomposed names', () => {
  test('are one file, which each disk keeps in its own spelling, as it does a folder', async () => {
    const [a, b] = [machine(), machine()]
    a.write({ [NFC('café/résumé.md')]: 'one\n' })
    b.write({ [NFD('café/résumé.md')]: 'one\n' })
    await meet(a, b)
    b.write({ [NFD('café/résumé.md')]: 'one\ntwo\n' })
    a.write({ [NFC('café/new.md')]: 'new\n' })
    await meet(a, b)
    expect(a.read()).toEqual({ [NFC('café/résumé.md')]: 'one\ntwo\n', [NFC('café/new.md')]: 'new\n' })
    expect(b.read()).toEqual({ [NFD('café/résumé.md')]: 'one\ntwo\n', [NFD('café/new.md')]: 'new\n' })
    expect(keysOf(b)).toEqual([NFC('file.café/new.md'), NFC('file.café/résumé.md')])
    b.remove(NFD('café/résumé.md'))
    await meet(a, b)
    expect(Object.keys(a.read())).toEqual([NFC('café/new.md')])
  })

  test('are joined where a memory or a disk has both', async () => {
    const [a, b] = await pair({ 'other.md': 'x' })
    a.memory.set(NFC('file.é.md'), 'same\nours\n')
    a.memory.set(NFD('file.é.md'), 'same\ntheirs\n')
    b.write({ [NFC('ü.md')]: 'one\n', [NFD('ü.md')]: 'two\n' })
    await meet(a, b)
    const expected = { 'other.md': 'x', [NFC('é.md')]: 'same\nours\ntheirs\n', [NFC('ü.md')]: 'one\ntwo\n' }
    expect([a.read(), b.read()]).toEqual([expected, expected])
  })

  test('are one file to the memory tool and to an import, under the key that is there', async () => {
    const a = machine()
    a.memory.set(NFD('file.memories/é.md'), 'old\n')
    await memoryToolHandlers(a.memory).str_replace({
      command: 'str_replace',
      path: NFC('/memories/é.md'),
      old_str: 'old',
      new_str: 'new',
    })
    await importMemory(a.memory, 'new', { name: NFC('memories/é.md') })
    await importMemory(a.memory, 'text', { name: NFD('ö.md') })
    expect(Object.fromEntries(a.memory.entries())).toEqual({
      [NFD('file.memories/é.md')]: 'new\n',
      [NFC('file.ö.md')]: 'text\n',
    })
  })
})

test.skipIf(process.platform === 'win32')("a skill's script keeps its run bit, until it is taken away", async () => {
  const script = 'skills/x/run.sh'
  const [a, b] = [machine(), machine()]
  const runs = () => [a, b].map(({ dir }) => !!(statSync(join(dir, script)).mode & 0o100))
  a.write({ [script]: 'echo 1\n', 'skills/x/SKILL.md': 'x' })
  chmodSync(join(a.dir, script), 0o755)
  await meet(a, b)
  expect(runs()).toEqual([true, true])
  expect(keysOf(b)).toEqual(['file.skills/x/SKILL.md', `file.${script}`])
  b.write({ [script]: 'echo 2\n' })
  await meet(a, b)
  expect([runs(), a.read()[script]]).toEqual([[true, true], 'echo 2\n'])
  chmodSync(join(b.dir, script), 0o644)
  await meet(a, b)
  expect(runs()).toEqual([false, false])
  erase(a.memory, { key: `file.${script}` })
  expect(exportMemory(a.memory)).not.toContain('run.sh')
})

describe('front matter that two machines have edited', () => {
  const note = (fields, body = 'one\ntwo\nthree\n') => `---\n${fields}\n---\n${body}`
  async function merged(base, ours, theirs) {
    const [a, b] = base ? await pair({ 'n.md': base }) : [machine(), machine()]
    a.write({ 'n.md': ours })
    b.write({ 'n.md': theirs })
    await meet(a, b)
    const text = a.read()['n.md']
    expect([b.read()['n.md'], a.memory.get('file.n.md')]).toEqual([text, text])
    const events = [...a.events, ...b.events]
    return { text, fields: parse(text.split(/^---\r?$/m)[1]), isConflict: events.includes('conflict n.md') }
  }

  test.each([
    ['modified: @', '\n'],
    ['name: n\nmodified: "@"\ntags: [a]', '\r\n'],
    ['metadata:\n  type: user\n  modified: @', '\r\n'],
  ])('keeps the later stamp in %j', async (fields, end) => {
    const at = (day, body) => note(fields.replace('@', `2026-03-0${day}T10:00:00Z`), body).replaceAll('\n', end)
    for (const [first, second] of [
      [2, 3],
      [3, 2],
    ]) {
      const result = await merged(at(1), at(first, 'ONE\ntwo\nthree\n'), at(second, 'one\ntwo\nTHREE\n'))
      expect(result).toMatchObject({ text: at(3, 'ONE\ntwo\nTHREE\n'), isConflict: false })
    }
  })

  test('leaves any other date for the user to choose', async () => {
    const [base, first, second] = [1, 2, 3].map((day) => note(`due: 2026-03-0${day}`))
    const { text, isConflict } = await merged(base, first, second)
    expect([isConflict, text.match(/2026-03-0[23]/g).length]).toEqual([true, 2])
  })

  test.each([
    [
      'both change',
      note('name: n\ndescription: old'),
      note('name: n\ndescription: red'),
      note('name: n\ndescription: blue'),
    ],
    ['both add', note('name: n'), note('description: red\nname: n'), note('name: n\ndescription: >\n  blue')],
    ['both begin', undefined, note('name: n\ndescription: red'), note('name: n\ndescription: blue')],
  ])('stays valid, and loses neither value, where %s a field', async (_, ...texts) => {
    const { text, fields, isConflict } = await merged(...texts)
    expect([fields, isConflict]).toEqual([{ name: 'n', description: expect.stringMatching(/^(red|blue)/) }, true])
    expect(['red', 'blue', '# conflict: description'].filter((word) => !text.includes(word))).toEqual([])
  })

  test.each(['\n', '\r\n'])("keeps one author's repeated fields when others edit the file (%j)", async (end) => {
    const at = (body) => note('seen: 2026-01-01\nseen: 2026-02-01\nQ: a\nQ: b', body).replaceAll('\n', end)
    const [a, b] = await pair({ 'n.md': at('one\n') })
    b.write({ 'n.md': at('one\ntwo\n') })
    await meet(a, b)
    expect([a.read(), b.read()]).toEqual([{ 'n.md': at('one\ntwo\n') }, { 'n.md': at('one\ntwo\n') }])
  })

  test('is left as it is where its one author has repeated a field', async () => {
    const text = note('a: 1\na: 2')
    expect((await pair({ 'n.md': text }))[1].read()).toEqual({ 'n.md': text })
  })
})
