import assert from 'node:assert/strict'
import * as Y from 'yjs'
import {
  encodeUpdate,
  FactweaveError,
  formatVersion,
  Ledger,
  parseVersion,
  seal,
  unseal,
} from '../../packages/core/index.js'
import {
  decodeAwareness,
  decodeHandoff,
  decodeMessage,
  encodeAwareness,
  encodeHandoff,
  encodeMessage,
} from '../../packages/protocol/index.js'
import { damage, twist } from './mutations.js'
import { scribe } from './scribe.js'

const damageText = (random, text) => Buffer.from(damage(random, Buffer.from(text))).toString('latin1')

/** A bad update changes nothing. A good one gives a ledger that we, and plain Yjs, can read back. */
function checkMerge(update) {
  const ledger = new Ledger(assert.ifError)
  try {
    ledger.merge([update])
  } catch (error) {
    assert.equal(ledger.size, 0, 'a rejected update changed the ledger')
    throw error
  }
  const doc = new Y.Doc()
  Y.applyUpdate(doc, encodeUpdate(ledger.since()))
  assert.deepEqual(
    [...doc.getMap('r').keys()].sort(),
    ledger
      .allRecords()
      .map(({ id }) => id)
      .sort(),
  )
}

/** Runs cases against every decoder, and counts how they end. Any error but our own is a failure. */
export function fuzzDecoders(random, cases, count) {
  const source = scribe(random, 'user')
  for (let writes = 0; writes < 4; writes++) source.write()
  const commits = source.ledger.since()
  const update = encodeUpdate(commits)
  const vector = source.ledger.vector()
  const messages = [
    { type: 'request', vector },
    { type: 'update', update },
    { type: 'hello', hello: { protocol: 1, document: 'main', token: 't', session: 's' } },
    { type: 'welcome', welcome: { protocol: 1, epoch: 'e', relay: false }, seq: 3, vector },
    { type: 'ack', count: 1, seq: 3, vector },
    { type: 'changes', seq: 3, update },
    { type: 'pong', id: 1, seq: 3 },
  ].map(encodeMessage)
  const targets = [
    () => checkMerge(damage(random, update)),
    () => checkMerge(twist(random, commits, { writer: 7, clock: 2 })),
    () => decodeMessage(damage(random, random.pick(messages))),
    () => decodeAwareness(damage(random, encodeAwareness([{ client: 2 ** 40, clock: 3, json: '{"state":"é"}' }]))),
    () => assert.deepEqual(unseal(damage(random, seal(update))), update),
    () => decodeHandoff('u1', damageText(random, encodeHandoff('u1', { after: ['a.1'], update }))),
    () => decodeHandoff('u1', `fw1.${Buffer.from(seal(damage(random, update))).toString('base64url')}`),
    () => parseVersion(damageText(random, formatVersion({ vector, asOf: 5, knownAt: 4, tombstones: 0 }))),
  ]
  for (let index = 0; index < cases; index++) {
    try {
      random.pick(targets)()
      count('decoded')
    } catch (error) {
      if (!(error instanceof FactweaveError)) throw error
      count('not decoded')
    }
  }
}
