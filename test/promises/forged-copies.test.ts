import { pack } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { EraseOrder } from '../../packages/core/reissue/order.js'
import { author, joined } from '../server/devices.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device, eraseAll, later, offline, reconnect, said } from './erasures.js'

const LIMITED = { actor: 'plugin', writeKeys: ['pref.*'], maxSource: 'observed' }

async function setUp() {
  const { url, token, errors } = await startServer({ auth: true })
  return { user: { url, auth: await token({ erase: true }) }, wire: await joined(url, await token(LIMITED)), errors }
}

/** The fields of a real claim. */
function like(more) {
  const one = author('plugin', { source: 'observed' })
  const { id } = one.set('pref.x', 'x', { source: 'observed' })
  const { f: _format, at: _time, ...fields } = one.ledger.get(id).fields
  return { ...fields, ...more }
}

test("a limited grant cannot stop the rescue of another actor's write", async () => {
  const { user, wire } = await setUp()
  const [tablet, phone] = [await offline(user), await device(user)]
  eraseAll(tablet)
  await later()
  const receipt = phone.set('city', 'Ghent')
  await receipt.synced()
  const plugin = author('plugin')
  plugin.forge(like({ was: [receipt.id] }))
  await wire.upload(plugin.take())
  await phone.sync()
  await reconnect(tablet, phone)
  await receipt.synced()
  expect([phone.get('city'), phone.errors]).toEqual(['Ghent', []])
})

test("a limited grant cannot hide another actor's message", async () => {
  const { user, wire } = await setUp()
  const [tablet, phone] = [await offline(user), await device(user)]
  const marker = eraseAll(tablet)
  await later()
  const { receipt } = openThread(phone, 'chat').append({ role: 'user', content: 'Do not pay' })
  await receipt.synced()
  await reconnect(tablet, phone)
  expect(said(phone)).toEqual(['Do not pay'])
  const copy = replicaOf(phone).ledger.find(receipt.id)
  for (;;) {
    const plugin = author('plugin')
    if (plugin.forge(like({ was: [receipt.id], saw: [marker.id] })).writer > copy.writer) continue
    await wire.upload(plugin.take())
    break
  }
  await phone.sync()
  expect(said(phone)).toEqual(['Do not pay'])
})

test('a limited grant cannot satisfy a demand for a write that has not arrived', async () => {
  const { user, wire } = await setUp()
  const [phone, reader] = [await offline(user), await device(user)]
  phone.connect()
  await phone.set('pref.a', 'known').synced()
  phone.disconnect()
  const receipt = phone.set('city', 'Ghent')
  const plugin = author('plugin')
  plugin.forge(like({ was: [receipt.id], wasIn: [receipt.id] }))
  await wire.upload(plugin.take())
  await reader.sync()
  await expect(pack(reader, { after: receipt.id, timeoutMs: 500 })).rejects.toThrow(withCode('timeout'))
})

test('alternating retract and remove cost the server linear work', async () => {
  const { user, wire } = await setUp()
  await eraseAll(await device(user)).synced()
  const plugin = author('plugin')
  const ids = []
  for (let index = 0; index < 26; index++) {
    const { records } = plugin.forge(
      like({ op: index % 2 ? 'remove' : 'retract', rep: ids.length ? [...ids] : undefined }),
    )
    ids.push(records[0].id)
  }
  const { isAfter } = EraseOrder.prototype
  let calls = 0
  EraseOrder.prototype.isAfter = function (...args) {
    calls++
    return isAfter.apply(this, args)
  }
  await wire.upload(plugin.take())
  EraseOrder.prototype.isAfter = isAfter
  expect(calls).toBeLessThan(26 * 26)
})
