import { audit, erase, loadHistory } from 'factweave'
import { pack, prune, startDerivations } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { exportMemory, importMemory } from 'factweave/transfer'
import { bindDoc } from 'factweave/yjs'
import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { elide, encodeUpdate, fetchRecords, replicaOf } from '../../packages/core/index.js'
import { device, schema } from '../server/devices.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'

const ledgerOf = (memory) => replicaOf(memory).ledger
const textsIn = (memory) =>
  ledgerOf(memory)
    .recordsOf('message')
    .map(({ value }) => value.text)
    .sort()

async function talk(memory, id, instructions = `Instructions for ${id}. `.repeat(50)) {
  const thread = openThread(memory, id)
  thread.append({ role: 'user', content: `hello ${id}` }, { facts: (tx) => tx.set(`pref.${id}`, id) })
  await thread.prepare({ instructions })
  thread.append({ role: 'assistant', content: `bye ${id}` })
}

async function wholeAndPhone(options = {}) {
  const { url } = await startServer()
  const whole = await device(url, options)
  for (const id of ['a', 'b']) await talk(whole, id)
  await whole.sync()
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  expect(ledgerOf(phone).elided).toBeGreaterThan(0)
  return { url, whole, phone }
}

test.each([
  ['changes', (memory) => memory.changes()],
  ['an export', (memory) => exportMemory(memory)],
  ['an export to Markdown', (memory) => exportMemory(memory, { format: 'markdown' })],
  ['an audit', (memory) => audit(memory)],
])('%s: an error until the history is loaded, and then as on a whole device', async (name, read) => {
  const { whole, phone } = await wholeAndPhone()
  expect(() => read(phone)).toThrow(withCode('not_loaded'))
  expect(() => read(phone)).toThrow(/loadHistory/)
  phone.disconnect()
  await expect(loadHistory(phone)).rejects.toThrow(withCode('not_loaded'))
  phone.connect()
  await loadHistory(phone)
  if (name !== 'changes') return expect(read(phone)).toEqual(read(whole))
  const other = localMemory(schema)
  other.merge(read(phone))
  expect(exportMemory(other).split('\n').slice(1)).toEqual(exportMemory(whole).split('\n').slice(1))
})

test('what needs no history loads none', async () => {
  const { whole, phone } = await wholeAndPhone()
  const { version } = phone.pin()
  expect(audit(phone, { key: 'pref.a' })).toEqual(audit(whole, { key: 'pref.a' }))
  expect((await importMemory(phone, '{"city":"Oslo"}', { format: 'json' })).added).toBe(1)
  expect(textsIn(phone)).toEqual([])
  whole.merge(phone.changes(version))
  expect([whole.get('city'), textsIn(whole).length]).toEqual(['Oslo', 4])
})

test('an import counts unloaded messages as here, and asks before it erases them', async () => {
  const { url, whole, phone } = await wholeAndPhone()
  const file = exportMemory(whole)
  phone.disconnect()
  await expect(importMemory(phone, file)).rejects.toThrow(withCode('not_loaded'))
  phone.connect()
  expect(await importMemory(phone, file)).toMatchObject({ added: 0, warnings: [] })

  const other = await device(url, { history: 'on-demand' })
  await other.sync()
  whole.disconnect()
  erase(whole, { thread: 'a' })
  await expect(importMemory(other, exportMemory(whole))).rejects.toThrow(/orders the erasure/)
})

test('retention keeps the pieces of unloaded journals, and takes unloaded threads whole', async () => {
  const { whole, phone } = await wholeAndPhone()
  const pieces = ledgerOf(whole).recordsOf('piece')
  await fetchRecords(
    replicaOf(phone),
    pieces.map(({ id }) => id),
  )
  expect(ledgerOf(phone).recordsOf('piece').length).toBeGreaterThan(0)
  expect((await prune(phone, { claimsBefore: Date.now() })).records).toEqual({})
  const policy = { threadsBefore: Date.now() + 60_000 }
  const { records } = await prune(whole, policy, { dryRun: true })
  expect((await prune(phone, policy)).records).toEqual(records)
  await phone.sync()
  await whole.sync()
  expect([records.message, textsIn(whole)]).toEqual([4, []])
})

test('a pack shows a demanded message that was not loaded', async () => {
  const { url, whole } = await wholeAndPhone()
  openThread(whole, 'c').append({ role: 'user', content: 'I moved to Oslo' })
  await whole.sync()
  const after = ledgerOf(whole).records('message', 'c')[0].commit
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  phone.disconnect()
  await expect(pack(phone, { after })).rejects.toThrow(withCode('not_loaded'))
  phone.connect()
  expect((await pack(phone, { after })).text).toContain('I moved to Oslo')
})

test('a derivation leaves alone what came of unloaded messages, and reads those that are loaded', async () => {
  const { whole, phone } = await wholeAndPhone()
  const derivations = { said: { writes: ['todos'], fromMessage: ({ text }) => ({ todos: [text] }) } }
  const first = startDerivations(whole, derivations)
  await first.idle()
  first.stop()
  phone.disconnect()
  await talk(whole, 'c')
  await whole.sync()
  phone.connect()
  await phone.sync()
  const second = startDerivations(phone, derivations)
  await second.idle()
  expect(phone.get('todos')).toEqual(expect.arrayContaining(['hello a', 'hello b']))
  await loadHistory(phone)
  await second.idle()
  expect([...phone.get('todos')].sort()).toEqual(['hello a', 'hello b', 'hello c'])
})

test('an on-demand memory cannot be bound to a doc', async () => {
  const { phone } = await wholeAndPhone()
  expect(() => bindDoc(phone, new Y.Doc())).toThrow(/history: 'all'/)
})

test.each([true, false])(
  'a memory whose history is still on its way deletes none from a doc (full: %s)',
  async (isFull) => {
    const [source, doc] = [localMemory(schema), new Y.Doc()]
    for (const id of ['a', 'b']) await talk(source, id)
    if (isFull) bindDoc(source, doc)()
    const memory = localMemory(schema)
    const ledger = Object.assign(ledgerOf(memory), { mayElide: true })
    const all = () => ledgerOf(source).since()
    ledger.merge([encodeUpdate(all().map((commit) => elide(commit)))])
    const unbind = bindDoc(memory, doc)
    erase(source, { thread: 'a' })
    ledger.merge([encodeUpdate(all())])
    await Promise.resolve()
    unbind()
    const reader = localMemory(schema)
    bindDoc(reader, doc)()
    expect(textsIn(reader)).toEqual(['bye b', 'hello b'])
    expect(Buffer.from(Y.encodeStateAsUpdate(doc)).includes('hello a')).toBe(false)
  },
)
