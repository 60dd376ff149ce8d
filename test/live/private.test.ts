import 'fake-indexeddb/auto'
import { defineSchema, erase, fact, set } from 'factweave'
import { createAgent } from 'factweave/agent'
import { loadThread, startReply } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { exportMemory } from 'factweave/transfer'
import { expect, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { z } from 'zod'
import { replicaOf } from '../../packages/core/index.js'
import { failure, httpClient } from '../ops/http-client.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { bytesInIndexedDb, bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { bytesOf, chatOn, device, schema, shows } from './support.js'

/** Every private text and name has this in it. */
const MARK = 'zq7'
const SPACE = 'zq7-staff'
const staffSchema = defineSchema({ 'zq7.*': fact(z.string()), 'zq7-flags': set(z.string()) })
const risk = (text = 'zq7 two chargebacks') => ({ name: 'zq7-risk', text, private: true })

const staffOn = (server) => server.open({ schema: staffSchema, space: SPACE, source: 'stated' })

async function writeStaff(server, write) {
  const staff = await staffOn(server)
  write(staff)
  await staff.sync()
  await staff.close()
}

/** What the app's own systems say. A test changes it between turns. */
const newApp = () => ({
  sections: [risk(), { name: 'open', text: 'plain-section' }],
  policy: 'zq7 refund at most 50',
  script: 'zq7 offer a voucher',
})

/** One turn on handles of its own, as a stateless back end makes it. With `loads`, the model loads an item first. */
async function answer(server, app, { loads = false, compacts = false } = {}) {
  const memory = await server.open({ schema, space: 'u1', actor: 'assistant', history: 'on-demand' })
  const staff = await staffOn(server)
  const thread = await loadThread(memory, 'chat', { shared: [{ memory: staff, private: true }] })
  const list = () => [{ name: 'angry', description: 'zq7 for complaints' }, { name: 'zq7-unloaded' }]
  const agent = createAgent(memory, {
    blocks: {
      'zq7-policy': { private: true, description: 'zq7 rules', get: () => app.policy },
      scripts: { private: true, list, load: () => app.script },
    },
  })
  const sections = async (context) => [...(await agent.context.sections(context)), ...app.sections]
  const prepare = () => thread.prepare({ ...agent.context, sections })
  const reply = await startReply(thread)
  let turn = await prepare()
  if (loads) {
    const load = { type: 'tool-call', id: 'a', name: 'load', input: { block: 'scripts', name: 'angry' } }
    await reply.append({ role: 'assistant', content: [load] })
    await reply.append({ role: 'tool', content: [await agent.run(load, turn)] })
    turn = await prepare()
  }
  reply.write('Fine')
  await reply.finish()
  if (compacts) expect(await thread.compact({ summarize: async (all) => JSON.stringify(all), keep: 2 })).toBeTruthy()
  await memory.sync()
  await Promise.all([memory.close(), staff.close()])
  return turn
}

/** Returns what asks on the device, and gives the request that answered it. */
function askerOn({ memory, thread }) {
  return async (...how) => {
    await thread.ask('Well?').receipt.synced()
    const turn = await answer(...how)
    await memory.sync()
    return { rebase: turn.rebase, bytes: bytesOf(turn) }
  }
}

/** What a request adds to the one before it. */
function added(last, next) {
  expect([next.rebase, next.bytes.slice(0, last.bytes.length)]).toEqual([undefined, last.bytes])
  return next.bytes.slice(last.bytes.length)
}

test.each([
  [
    'two nodes',
    async () => {
      const store = memoryStore()
      const nodes = [await startServer({ store }), await startServer({ store: store.reopen() })]
      return { url: nodes[0].url, next: async () => nodes.reverse()[0].server }
    },
  ],
  ['restarts', () => startServer().then(({ url, restart }) => ({ url, next: restart }))],
])('private context reaches the model, stays fresh and keeps the cache, across %s', async (_, start) => {
  const { url, next } = await start()
  const [ask, app] = [askerOn(await chatOn(url)), newApp()]
  let last
  const turn = async (write = (_) => {}, options = {}) => {
    const server = await next()
    await writeStaff(server, write)
    const [before, request] = [last, await ask(server, app, options)]
    last = request
    return before ? added(before, request) : request.bytes
  }
  const first = await turn((staff) => staff.set('zq7.tier', 'zq7 gold'))
  for (const text of ['two chargebacks', 'refund at most 50', 'for complaints', 'zq7 gold'])
    expect(first).toContain(text)
  expect(first).not.toContain('voucher')
  expect(await turn()).not.toContain(MARK)
  expect(await turn(undefined, { loads: true })).toContain('zq7 offer a voucher')

  Object.assign(app, { sections: [risk('zq7 cleared')], policy: 'zq7 at most 90', script: 'zq7 apologize' })
  const changed = await turn((staff) => staff.set('zq7.tier', 'zq7 silver'))
  for (const text of ['zq7 cleared', 'zq7 at most 90', 'zq7 apologize', 'zq7 silver']) expect(changed).toContain(text)

  app.sections = []
  const gone = await turn((staff) => staff.retract('zq7.tier'))
  for (const text of [/zq7-risk\W+\(removed\)/, /zq7\.tier: \(removed, now unknown\)/]) expect(gone).toMatch(text)
  expect(await turn()).not.toContain(MARK)
})

test('nothing that a device stores, receives or exports holds a private text or name', async () => {
  vi.stubGlobal('indexedDB', new IDBFactory())
  const { server, url, token } = await startServer({ auth: true })
  const [auth, files, frames, app] = [await token(), tempDir(), [], newApp()]
  class Tapped extends WebSocket {
    constructor(...given) {
      super(...given)
      this.on('message', (data) => frames.push(Buffer.from(data)))
    }
  }
  const open = (options) => chatOn(url, { auth, WebSocket: Tapped, ...options })
  const devices = []
  for (const history of ['all', 'on-demand']) {
    devices.push(await open({ history, storage: fileStorage(`${files}/${history}`) }))
    devices.push(await open({ history, storage: indexedDbStorage({ name: history }) }))
  }
  const expectNothing = async () => {
    devices.push(await open({}))
    for (const { memory } of devices) await memory.sync()
    const { memory } = devices[0]
    const places = {
      files: () => bytesUnder(`${files}/all`),
      'files on demand': () => bytesUnder(`${files}/on-demand`),
      IndexedDB: bytesInIndexedDb,
      frames: () => Buffer.concat(frames),
      changes: () => Buffer.from(memory.changes()),
    }
    for (const [place, read] of Object.entries(places)) {
      await expect.poll(async () => (await read()).includes('plain-section'), { message: place }).toBe(true)
      // Base64 and ids hold no space, dot or hyphen, so they cannot match by chance.
      expect((await read()).toString('latin1').match(/.{0,60}zq7[ .-].{0,60}/gs), place).toBeNull()
    }
    const exported = JSON.stringify(await exportMemory(memory))
    expect([exported.includes('Well?'), /zq7[ .-]/.test(exported)]).toEqual([true, false])
  }

  const ask = askerOn(devices[0])
  await writeStaff(server, (staff) => {
    // Enough writers' keys and members for a tree of pieces, and for a change that is told as a difference.
    for (let n = 0; n < 40; n++) staff.set(`zq7.key${n}`, `zq7 value ${n}`)
    for (let n = 0; n < 40; n++) staff.add('zq7-flags', `zq7 flag ${n}`)
    staff.set('zq7.guess', 'zq7 perhaps', { source: 'inferred' })
  })
  app.sections.push({
    ...risk('zq7 long '.repeat(30_000)),
    name: 'zq7-long',
    tag: 'zq7-tag',
    attributes: { a: 'zq7 b' },
  })
  await ask(server, app, { loads: true })
  await writeStaff(server, (staff) => {
    staff.retract('zq7.key1')
    staff.add('zq7-flags', 'zq7 one more')
  })
  Object.assign(app, { sections: app.sections.slice(1, 2), policy: undefined })
  expect((await ask(server, app)).bytes).toContain('+= [\\"zq7 one more\\"]')
  await expectNothing()

  await writeStaff(server, (staff) => erase(staff, { key: 'zq7.key2' }))
  await ask(server, app, { compacts: true })
  expect(await ask(server, app)).toMatchObject({ rebase: 'compaction', bytes: expect.stringContaining('zq7 value 3') })
  await expectNothing()
})

test('only a token with the right "private" gets it, over a socket and over HTTP', async () => {
  const { url, token } = await startServer({ auth: true })
  const [plain, trusted] = [await token({ erase: true }), await token({ actor: 'bot', private: true })]
  const [phone, worker] = [await chatOn(url, { auth: plain }), await chatOn(url, { auth: trusted })]
  const over = (auth, sections) =>
    httpClient(url, 'u1', auth).post('prepare', { thread: 'chat', format: 'text', sections })
  const say = (content) => worker.thread.append({ role: 'user', content }).receipt.synced()
  const prepared = async () => {
    await worker.memory.sync()
    await say('Well?')
    const turn = await worker.thread.prepare({ sections: [risk()] })
    expect(bytesOf(turn)).toContain('two chargebacks')
    await worker.memory.sync()
    await phone.memory.sync()
  }
  const guess = [{ name: 'mine', text: 'x', private: true }]

  await prepared()
  await say('And?')
  const extended = await over(trusted, [risk('zq7 cleared')])
  expect([extended.rebase, extended.request]).toEqual([undefined, expect.stringMatching(/two chargebacks.*cleared/s)])
  expect(await over(plain, guess)).toMatchObject(failure(403, 'forbidden'))
  expect(await over(plain)).toMatchObject({ request: expect.not.stringContaining(MARK), rebase: 'missing_records' })

  await prepared()
  await expect(phone.thread.prepare({ sections: guess })).rejects.toEqual(withCode('forbidden'))
  const other = await device(url, { auth: plain, space: 'u2' })
  const sharing = await loadThread(phone.memory, 'chat', { shared: [{ memory: other, private: true }] })
  await expect(sharing.prepare()).rejects.toEqual(withCode('forbidden'))
  expect(bytesOf(await phone.thread.prepare())).not.toContain(MARK)
})

test("erasing a key of the private space takes its lines from the user's", async () => {
  const { server, url, errors } = await startServer()
  const [phone, app] = [await chatOn(url), newApp()]
  const ask = askerOn(phone)
  const sealed = () =>
    replicaOf(phone.memory)
      .ledger.recordsOf('piece')
      .filter(({ value }) => value.sealed)
  await writeStaff(server, (staff) => staff.set('zq7.kept', 'zq7 stays'))
  await ask(server, app)
  const others = sealed().map(({ id }) => id)
  for (const text of ['zq7 ill', 'zq7 still ill']) {
    await writeStaff(server, (staff) => staff.set('zq7.health', text))
    await ask(server, app)
  }
  const lines = sealed().filter(({ id, fields }) => fields.about && !others.includes(id))
  expect(lines).toHaveLength(2)
  await writeStaff(server, (staff) => erase(staff, { key: 'zq7.health' }))
  const after = await ask(server, app)
  expect([after.rebase, /zq7\.health|ill"/.test(after.bytes)]).toEqual(['erasure', false])
  expect([after.bytes.includes('zq7 stays'), sealed().filter((one) => lines.includes(one))]).toEqual([true, []])

  await writeStaff(server, (staff) => staff.set('zq7.health', 'zq7 well'))
  const again = await ask(server, app)
  expect(added(after, again)).toContain('zq7 well')
  expect([added(again, await ask(server, app)).includes(MARK), errors]).toEqual([false, []])
})

test.each(['all', 'on-demand'])(
  'a device with history %s answers without it, and the server goes on',
  async (history) => {
    const { server, url } = await startServer()
    const [phone, app] = [await chatOn(url, { history }), newApp()]
    const ask = askerOn(phone)
    await writeStaff(server, (staff) => staff.set('zq7.tier', 'zq7 gold'))
    phone.memory.set('city', 'Lisbon')
    await ask(server, app)
    phone.memory.disconnect()
    phone.thread.ask('Offline?')
    const reply = await startReply(phone.thread)
    const bytes = bytesOf(await phone.thread.prepare())
    expect([bytes.includes('Lisbon'), bytes.includes(MARK)]).toEqual([true, false])
    await reply.finish({ role: 'assistant', content: 'Yes' })
    phone.memory.connect()
    const back = await ask(server, app)
    for (const text of ['two chargebacks', 'zq7 gold', 'Offline?']) expect(back.bytes).toContain(text)
    await shows(phone.thread, ['Well?', 'Fine', 'Offline?', 'Yes', 'Well?', 'Fine'])
  },
)
