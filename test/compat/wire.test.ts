import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { httpClient } from '../ops/http-client.js'
import { startPostgres } from '../support/postgres.js'
import { tempDir } from '../support/temp-dir.js'
import { type Build, released, today } from './builds.js'
import { expectConverged, expectExtends, openDevice, serve } from './devices.js'
import { ask, askWithTool, DOOMED, openChat, prepare, requestOf, syncAll } from './reading.js'
import { type Device, FACTS, tellStory } from './story.js'

let cluster: Awaited<ReturnType<typeof startPostgres>>
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

const PAIR = [released, today]

/** With two servers, they share one PostgreSQL, and each client has its own. */
const MIXES = [
  ...[true, false].flatMap((auth) => [
    { auth, servers: [today], clients: [released, released] },
    { auth, servers: [released], clients: [today, today] },
    ...[today, released].map((server) => ({ auth, servers: [server], clients: auth ? PAIR : [...PAIR].reverse() })),
  ]),
  { auth: true, servers: [released, today], clients: [today, released] },
  { auth: true, servers: [today, released], clients: [today, released] },
]

const namesOf = (builds: Build[]) => builds.map(({ name }) => name).join(' + ')

describe.each(
  MIXES.map((mix) => [`clients ${namesOf(mix.clients)}, server ${namesOf(mix.servers)}, auth ${mix.auth}`, mix]),
)('%s', (_, { auth, servers, clients }) => {
  const space = 'u1'

  async function setUp() {
    const databaseUrl = servers.length > 1 ? await cluster.createDatabase() : undefined
    const nodes = []
    for (const build of servers) {
      const where = databaseUrl ? { store: build.postgresStore(databaseUrl) } : { data: tempDir() }
      nodes.push(await serve(build, { auth: auth && build.auth, ...where }))
    }
    /** Each client signs its own token, so tokens cross versions too. */
    const tokenOf = (index: number, grant = {}) =>
      auth ? clients[index].token({ actor: `device-${index}`, ...grant }) : undefined
    const open = async (index: number, grant = {}, options = {}) => {
      const { url } = nodes[index % nodes.length]
      const device = await openDevice(clients[index], { space, url, auth: await tokenOf(index, grant), ...options })
      await device.memory.sync()
      return device
    }
    /** Also on a device that joins now, and on each server's own replica. */
    const converge = async (...devices: Device[]) => {
      await expectConverged(...devices)
      const peers = []
      for (const { build, server } of nodes)
        peers.push({ build, memory: await server.open({ schema: build.schema, space }) })
      await expectConverged(...devices, await open(0), ...peers)
      for (const { memory } of peers) await memory.close()
    }
    return { nodes, tokenOf, open, converge, a: await open(0), b: await open(1) }
  }

  test('facts of every kind, threads, notes, erasures and a prune converge', async () => {
    const { a, b, converge } = await setUp()
    await tellStory(a, b)
    await converge(a, b)
    expect(Object.fromEntries(b.memory.entries())).toMatchObject({ ...FACTS, 'key.secret': 'stated afresh' })
    expect(a.build.exportMemory(a.memory)).not.toContain(DOOMED)
  })

  test('a thread passes back and forth, and each request extends the last', async () => {
    const { a, b, converge } = await setUp()
    let last = []
    for (const [turn, [{ build, memory }, other]] of [
      [a, b],
      [b, a],
      [a, b],
      [b, a],
    ].entries()) {
      other.memory.set('city', `city ${turn}`)
      await syncAll(other.memory, memory)
      const chat = openChat(build, memory)
      const request = await (turn < 2 ? askWithTool(build, chat, `call-${turn}`) : ask(build, chat, `Turn ${turn}`))
      expectExtends(request, last)
      expect(request.join()).toContain(`city ${turn}`)
      last = request
    }

    await openChat(b.build, b.memory).compact({ keep: 2, summarize: () => 'They spoke of rain.' })
    last = await ask(b.build, openChat(b.build, b.memory), 'And now?')
    await syncAll(b.memory, a.memory)
    const chat = openChat(a.build, a.memory)
    chat.append({ role: 'user', content: 'Once more.' })
    const request = requestOf(a.build, await prepare(chat))
    expectExtends(request, last)
    expect(request.join()).toContain('They spoke of rain.')
    await syncAll(a.memory, b.memory)
    expect(requestOf(b.build, await prepare(openChat(b.build, b.memory)))).toEqual(request)
    await converge(a, b)
  })

  const say = ({ build, memory }: Device, content: string) => openChat(build, memory).append({ role: 'user', content })
  test.each([
    { target: { key: 'city' }, write: ({ memory }: Device, text: string) => memory.set('city', text) },
    {
      target: { message: 'm1' },
      write: ({ memory }: Device, quote: string) =>
        memory.set('mood', 'calm', { evidence: { messages: ['m1'], quote } }),
    },
    { target: { thread: 'chat' }, write: say },
    { target: { space }, write: ({ memory }: Device, text: string) => memory.add('todos', text) },
  ])('erasing $target takes what was said before, on an offline device too', async ({ target, write }) => {
    const { a, b, converge } = await setUp()
    openChat(b.build, b.memory).append({ id: 'm1', role: 'user', content: 'key' in target ? 'Hello.' : DOOMED })
    write(b, `${DOOMED} and synced`)
    await ask(b.build, openChat(b.build, b.memory), 'What do you know?')
    await syncAll(b.memory, a.memory)
    expect(a.build.exportMemory(a.memory)).toContain(`${DOOMED} and synced`)

    b.memory.disconnect()
    write(b, `${DOOMED} and unsent`)
    // So that every clock can tell which came first.
    await sleep(5)
    await a.build.erase(a.memory, target).receipt.synced()
    // The builds may differ on whether this one lives, but every replica must end the same.
    write(b, 'said later, unaware')
    b.memory.connect()
    await converge(a, b)
    expect(a.build.exportMemory(a.memory)).not.toContain(DOOMED)

    await b.memory.set('city', 'stated afresh').synced()
    await expectConverged(a, b)
    expect(a.memory.get('city')).toBe('stated afresh')
    expect((await ask(a.build, openChat(a.build, a.memory), 'And now?')).join()).not.toContain(DOOMED)
  })

  if (auth) {
    test('a refused write blocks nothing, and can be retried', async () => {
      const { b, open, converge } = await setUp()
      const agent = await open(0, { actor: 'agent', maxSource: 'inferred' })
      const refused = agent.memory.set('city', 'Porto')
      const next = agent.memory.set('mood', 'calm', { source: 'inferred' })
      await expect(refused.synced()).rejects.toMatchObject({ code: 'refused' })
      await next.synced()
      await converge(agent, b)
      expect(b.memory.entries()).toEqual([['mood', 'calm']])
      expect(await agent.build.refusedWrites(agent.memory)).toMatchObject([{ id: refused.id, code: 'forbidden' }])

      await agent.build.retryRefused(agent.memory, refused.id, { source: 'inferred' })
      await converge(agent, b)
      expect(b.memory.explain('city').winner).toMatchObject({ value: 'Porto', source: 'inferred', actor: 'agent' })
    })
  }

  test('handoffs, receipts, versions and changes mean the same to each', async () => {
    const { a, b, nodes, tokenOf, converge } = await setUp()
    a.memory.disconnect()
    a.memory.increment('steps', 5)
    const receipt = a.memory.set('city', 'Porto')
    const handoff = a.build.handoff(a.memory)
    const { after } = await nodes[0].server.admit({ space, token: await tokenOf(0), handoff })
    expect(after).toEqual([receipt.id])
    expect((await b.build.pack(b.memory, { after })).text).toContain('Porto')
    expect((await b.memory.at(a.memory.pin().version)).entries()).toEqual(a.memory.entries())

    const apart = await openDevice(b.build, { space })
    apart.memory.merge(a.memory.changes())
    expect(apart.memory.entries()).toEqual(a.memory.entries())

    a.memory.connect()
    const minSeq = await a.memory.set('mood', 'calm').synced()
    expect((await b.build.pack(b.memory, { minSeq })).text).toContain('calm')
    await converge(a, b)
    expect(b.memory.get('steps')).toBe(5)
  })

  test('HTTP callers and devices read each other', async () => {
    const { a, b, nodes, tokenOf, converge } = await setUp()
    const api = httpClient(nodes.at(-1).url, space, await tokenOf(0))
    a.memory.set('key.secret', DOOMED)
    const receipt = a.memory.set('city', 'Porto')
    expect(await api.post('pack', { after: receipt.id })).toMatchObject({ text: expect.stringContaining('Porto') })
    expect(await api.write([{ op: 'add', key: 'todos', value: 'move' }])).toMatchObject({ status: 200 })
    expect(await api.post('notes', { text: 'Ask about the ferry.', source: 'stated' })).toMatchObject({ status: 200 })
    expect(await api.post('erase', { key: 'key.secret' })).toMatchObject({ status: 200, keys: ['key.secret'] })
    await converge(a, b)
    expect(await api.values()).toEqual({ city: 'Porto', todos: ['move'] })
    expect(Object.fromEntries(b.memory.entries())).toEqual({ city: 'Porto', todos: ['move'] })
    expect(b.build.notes(b.memory)).toMatchObject([{ text: 'Ask about the ferry.' }])
  })
})

test.each(['sqlite', 'postgres'])('devices work through an upgrade, a rollback and an upgrade on %s', async (store) => {
  const [data, databaseUrl] = [tempDir(), store === 'postgres' && (await cluster.createDatabase())]
  const start = (build: Build, port?: number) =>
    serve(build, { auth: build.auth, ...(databaseUrl ? { store: build.postgresStore(databaseUrl) } : { data }) }, port)
  let node = await start(released)
  const { url } = node
  const open = async (build: Build) => openDevice(build, { space: 'u1', url, auth: await build.token() })
  const devices = [await open(released), await open(today)]
  let last = await tellStory(devices[0], devices[1])

  for (const [round, build] of [today, released, today].entries()) {
    await node.server.close()
    for (const { memory } of devices) memory.increment('steps', 1000)
    node = await start(build, Number(new URL(url).port))
    // Sooner than their next retry.
    for (const { memory } of devices) memory.disconnect()
    for (const { memory } of devices) memory.connect()
    await expectConverged(...devices)

    const speaker = devices[round % 2]
    const request = await ask(speaker.build, openChat(speaker.build, speaker.memory), `Round ${round}`)
    expectExtends(request, last)
    last = request
    await expectConverged(...devices, await open(build))
    expect(speaker.memory.get('steps')).toBe(FACTS.steps + 2000 * (round + 1))
  }
})
