import { describe, expect, test } from 'vitest'
import { exchange } from '../../../test/support/local-memory.js'
import { FILES, machine, meet, pair } from '../../../test/support/machines.js'
import { seeded } from '../../../test/support/random.js'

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

test.each([1, 2])(
  'random additions and deletions converge, and lose no line that no deleter saw, seed %i',
  async (seed) => {
    const random = seeded(seed)
    const machines = [...(await pair({ ...FILES, 'a.md': 'start\n' })), machine()]
    await meet(...machines)
    const unseen = new Set()
    for (let step = 0; step < 25; step++) {
      const one = random.pick(machines)
      const lines = one.read()['a.md']?.split('\n').slice(0, -1) ?? []
      if (lines.length && random.chance(0.25)) {
        for (const line of lines) unseen.delete(line)
        one.remove('a.md')
      } else {
        lines.splice(random.int(lines.length + 1), 0, `line ${step}`)
        unseen.add(`line ${step}`)
        one.write({ 'a.md': `${lines.join('\n')}\n` })
      }
      if (random.chance(0.7)) await one.sync()
      if (random.chance(0.4)) exchange(one.memory, random.pick(machines).memory)
    }
    for (let round = 0; round < 3; round++) await meet(...machines)
    for (const { read } of machines) expect(read()).toEqual(machines[0].read())
    expect(machines[0].read()['a.md']?.split('\n') ?? []).toEqual(expect.arrayContaining([...unseen]))
  },
)
