import { describe, expect, test } from 'vitest'
import { exchange } from '../../../test/support/local-memory.js'
import { FILES, meet, pair } from '../../../test/support/machines.js'

describe.each([
  ['adds a line', 'one\ntwo\nthree\n', 'one\ntwo\nthree\nfour\n'],
  ['changes the first line and the end', 'one\ntwo\nthree', 'ONE\ntwo\nthree\n'],
  ['only deletes a line', 'one\ntwo\nthree\n', 'one\nthree\n'],
])('an edit that %s, and a deletion, both stored offline', (_, before, after) => {
  async function apart() {
    const [deleter, editor] = await pair({ ...FILES, 'a.md': before })
    deleter.remove('a.md')
    editor.write({ 'a.md': after })
    for (const { sync } of [deleter, editor]) await sync()
    return [deleter, editor]
  }

  test('leave the whole edited file on both, which can then be edited and deleted', async () => {
    const [deleter, editor] = await apart()
    await meet(deleter, editor)
    expect([deleter.read()['a.md'], editor.read()['a.md']]).toEqual([after, after])
    editor.write({ 'a.md': 'three\nlast\n' })
    await meet(deleter, editor)
    expect(deleter.read()['a.md']).toBe('three\nlast\n')
    deleter.remove('a.md')
    await meet(deleter, editor)
    expect([deleter.read(), editor.read()]).toEqual([FILES, FILES])
  })

  test('keep a further edit that was not yet stored', async () => {
    const [deleter, editor] = await apart()
    exchange(deleter.memory, editor.memory)
    editor.write({ 'a.md': `zero\n${after}` })
    await meet(editor, deleter)
    expect([deleter.read()['a.md'], editor.read()['a.md']]).toEqual([`zero\n${after}`, `zero\n${after}`])
  })
})

test('a file that is deleted on both machines and later written afresh gets no old line back', async () => {
  const [a, b] = await pair(FILES)
  for (const { remove } of [a, b]) remove('CLAUDE.md')
  await meet(a, b)
  a.write({ 'CLAUDE.md': 'new\n' })
  await meet(a, b)
  expect(b.read()['CLAUDE.md']).toBe('new\n')
})
