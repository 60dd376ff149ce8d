import { renameSync } from 'node:fs'
import { expect, test } from 'vitest'
import { FILES, meet, pair } from '../../../test/support/machines.js'

const MANY = { 'MEMORY.md': 'one\ntwo\n', 'a.md': 'a\n', 'b.md': 'b\n', 'c.md': 'c\n' }

test('the only file of a project can be deleted; the only file of a folder is restored', async () => {
  const [a, b] = await pair({ 'CLAUDE.md': 'x\n', 'main.ts': '' })
  b.remove('CLAUDE.md')
  await meet(a, b)
  expect([a.read()['CLAUDE.md'], b.events.at(-1)]).toEqual(['x\n', 'restored CLAUDE.md'])
  a.remove('CLAUDE.md')
  await meet(a, b)
  expect(b.read()).toEqual({})
})

test('a project that lost all its files is restored, unless allowEmpty says otherwise', async () => {
  const [a, b] = await pair({ ...MANY, 'main.ts': '' })
  a.remove(...Object.keys(MANY))
  await meet(a, b)
  expect(b.read()).toEqual(MANY)
  a.remove(...Object.keys(MANY))
  await a.sync({ allowEmpty: true })
  await meet(a, b)
  expect(b.read()).toEqual({})
})

test('an emptied folder in which an agent has begun its file anew loses no file and no line', async () => {
  const [a, b] = await pair(MANY)
  a.remove(...Object.keys(MANY))
  a.write({ 'MEMORY.md': 'new\n' })
  await meet(a, b)
  expect([a.read(), b.read()]).toEqual(Array(2).fill({ ...MANY, 'MEMORY.md': 'one\ntwo\nnew\n' }))
})

test('editing one file and deleting all the others is taken as meant', async () => {
  const [a, b] = await pair(MANY)
  a.remove('a.md', 'b.md', 'c.md')
  a.write({ 'MEMORY.md': 'one\nabc\n' })
  await meet(a, b)
  expect(b.read()).toEqual({ 'MEMORY.md': 'one\nabc\n' })
})

test('a folder replaced by an older copy deletes no line', async () => {
  const [a, b] = await pair(FILES)
  renameSync(a.dir, `${a.dir}.old`)
  a.write({ ...FILES, 'CLAUDE.md': '# Rules\none\n' })
  await meet(a, b)
  expect([a.read(), b.read()]).toEqual([FILES, FILES])
})

test('a restore that is cut short deletes nothing', async () => {
  const [a, b] = await pair(FILES)
  a.remove('CLAUDE.md', 'AGENTS.md', '.claude')
  const crash = ({ type }) => {
    if (type !== 'restored') return
    a.remove('CLAUDE.md')
    throw new Error('killed')
  }
  await expect(a.sync({ onEvent: crash })).rejects.toThrow('killed')
  await meet(a, b)
  expect([a.read(), b.read()]).toEqual([FILES, FILES])
})
