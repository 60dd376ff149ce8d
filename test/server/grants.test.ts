import { erase } from 'factweave'
import { memoryStore } from 'factweave/server'
import { expect, test } from 'vitest'
import { CONSOLIDATED, NOTE, rangesOf, replicaOf, subjects } from '../../packages/core/index.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device, peer, schema, storedEntries } from './devices.js'

const stage = (write) => (memory) => replicaOf(memory).commit((draft) => write(draft, replicaOf(memory)))
const record = (type, source = 'inferred') => stage((draft) => draft.record(type, { id: 'n', text: 'x' }, { source }))
const setKey = (key, source) => (memory) => memory.set(key, 'new', { source })
const inScope = (scope) => (memory) =>
  replicaOf(memory)
    .scoped(scope, schema)
    .commit((draft) => draft.set('city', 'new'))
const eraseKey = (key, options) => (memory) => memory.erase(key, options)
const prune = (key) => stage((draft, replica) => draft.record('prune', { ranges: rangesOf(replica.claims(key)) }))
const pruneAhead = stage((draft) => draft.record('prune', { ranges: [[12345, 0, 99]] }))
const quoted = { source: 'inferred', evidence: { messages: ['m1'], quote: 'I said so' }, ifUnchanged: true }

const PREFS = { writeKeys: ['pref.*', 'todos'] }
const GUESSES = { maxSource: 'inferred' }

// Each row: a grant, a write that it allows, and one that it denies.
const ROWS = {
  'read-only': [{ readOnly: true }, undefined, setKey('city')],
  'read-only, for a note': [{ readOnly: true, notes: true }, undefined, record(NOTE)],
  'read-only, for an erase': [{ readOnly: true, erase: true }, undefined, eraseKey('city')],
  writeKeys: [PREFS, setKey('pref.tea'), setKey('city')],
  'writeKeys, for a retraction': [PREFS, (memory) => memory.retract('pref.tea'), (memory) => memory.retract('city')],
  readOnlyKeys: [{ readOnlyKeys: ['city'] }, setKey('pref.tea'), setKey('city')],
  'the longest pattern': [{ writeKeys: ['pref.tea'], readOnlyKeys: ['pref.*'] }, setKey('pref.tea'), setKey('pref.x')],
  'maxSource inferred': [GUESSES, (memory) => memory.set('free.a', 1, quoted), setKey('city', 'observed')],
  'maxSource observed': [{ maxSource: 'observed' }, setKey('city', 'observed'), setKey('city', 'stated')],
  'maxSource, for a note': [GUESSES, record(NOTE), record(NOTE, 'stated')],
  'maxSource, for a message': [GUESSES, undefined, record('message')],
  'maxSource, for a journal': [GUESSES, undefined, record('journal')],
  'maxSource, for hiding a note': [GUESSES, undefined, record(CONSOLIDATED)],
  'maxSource, for a derivation': [GUESSES, record('derivation'), record('derivation', 'stated')],
  'writeKeys, for a derivation': [PREFS, undefined, record('derivation')],
  'both, for the mark of a tool call': [
    { ...PREFS, ...GUESSES },
    stage((draft) => draft.record('tool-call', null, { topic: 'call-1', source: 'inferred' })),
    record('tool-call'),
  ],
  'writeKeys, for a note': [PREFS, undefined, record(NOTE)],
  'writeKeys, for a piece of a prompt': [PREFS, undefined, record('piece')],
  'writeKeys, for a lone quote': [PREFS, (memory) => memory.set('pref.tea', 'new', quoted), record('quote')],
  'writeKeys, for a scope': [PREFS, undefined, inScope('graph')],
  scopes: [{ scopes: ['graph*'] }, inScope('graph/1'), inScope('other')],
  notes: [{ ...PREFS, notes: true }, record(NOTE), record(CONSOLIDATED)],
  'no notes': [{ notes: false }, record('message'), record(NOTE)],
  consolidate: [{ ...GUESSES, consolidate: true }, record(CONSOLIDATED), record('message')],
  threads: [{ ...GUESSES, threads: true }, record('message'), record('message', 'stated')],
  'no threads': [{ threads: false }, record(NOTE), record('message')],
  'no erase': [{}, setKey('city'), eraseKey('city')],
  'no erase, for a prune': [{}, record('message'), prune('city')],
  erase: [{ erase: true }, eraseKey('city'), stage((draft) => draft.record('binding', { writer: 1, actor: 'x' }))],
  'erase, with writeKeys': [{ ...PREFS, erase: true }, eraseKey('pref.tea'), eraseKey('city')],
  'erase, with writeKeys, for a key not yet stored': [{ ...PREFS, erase: true }, undefined, eraseKey('free.later')],
  'erase, with writeKeys, for the space': [
    { ...PREFS, erase: true },
    eraseKey('todos', { member: 'milk' }),
    (memory) => erase(memory, { space: 'u1' }).receipt,
  ],
  'erase, with writeKeys, for what others cite': [
    { ...PREFS, erase: true },
    prune('pref.tea'),
    stage((draft) => draft.erase([subjects.key('pref.tea'), subjects.citing('m1')])),
  ],
  'erase, with writeKeys, for a prune': [{ ...PREFS, erase: true }, undefined, prune('city')],
  'erase, with writeKeys, for a prune of what is to come': [{ ...PREFS, erase: true }, undefined, pruneAhead],
  'erase, with maxSource': [{ ...GUESSES, erase: true }, prune('free.guess'), eraseKey('city')],
  'erase, with maxSource, for a prune': [{ ...GUESSES, erase: true }, undefined, prune('city')],
}

async function setUp() {
  const started = await startServer({ auth: true, store: memoryStore() })
  const owner = await peer(started.server)
  owner.commit((tx) => {
    tx.set('city', 'Lisbon')
    tx.set('pref.tea', 'like')
    tx.add('todos', 'milk')
    tx.set('free.guess', 1, { source: 'inferred' })
  })
  await owner.sync()
  return started
}

test.each(Object.entries(ROWS))('over WebSocket and in process: %s', async (_, [limits, allowed, denied]) => {
  const { url, server, token, events } = await setUp()
  const grant = { actor: 'agent', spaces: ['u1'], ...limits }
  const memory = await device(url, { auth: await token(grant) })
  await memory.sync()
  const before = await storedEntries(server)
  expect(memory.get('city')).toBe('Lisbon')

  const inProcess = await peer(server, { grant })
  expect(() => denied(inProcess)).toThrow(withCode('forbidden'))
  await expect(denied(memory).synced()).rejects.toThrow(withCode('refused'))
  expect(events.filter(({ type }) => type === 'refused')).toMatchObject([{ actor: 'agent', code: 'forbidden' }])
  expect(await storedEntries(server)).toEqual(before)
  await expect.poll(() => Object.fromEntries(memory.entries())).toEqual(before)
  // The refusal does not block its writer.
  if (allowed) await allowed(memory).synced()
})

test('a grant opens the spaces that it names, and no other', async () => {
  const { url, token } = await startServer({ auth: true })
  const auth = await token({ spaces: ['team/*', 'u1'] })
  for (const space of ['u1', 'team/a']) await (await device(url, { auth, space })).set('city', 'Porto').synced()
  for (const space of ['u10', 'team'])
    await expect((await device(url, { auth, space })).sync()).rejects.toThrow(withCode('forbidden'))
})

test('one key is read-only for one agent and writable for another, and a commit is refused whole', async () => {
  const { url, server, token } = await setUp()
  const planner = await device(url, { auth: await token({ actor: 'planner', readOnlyKeys: ['city'] }) })
  const mover = await device(url, { auth: await token({ actor: 'mover', writeKeys: ['city'] }) })
  const refused = planner.commit((tx) => {
    tx.add('todos', 'pack')
    tx.set('city', 'Oslo')
  })
  await expect(refused.synced()).rejects.toThrow(withCode('refused'))
  await mover.sync()
  await mover.set('city', 'Porto').synced()
  expect(await storedEntries(server)).toMatchObject({ city: 'Porto', todos: ['milk'] })
  expect((await peer(server)).explain('city').winner.actor).toBe('mover')
})
