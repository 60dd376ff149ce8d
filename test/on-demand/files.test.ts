import { createHash, randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { erase, loadAndErase, refusedWrites, retryRefused } from 'factweave'
import { prune } from 'factweave/agent'
import { loadFile, loadThread, openThread, toAnthropic, toGemini, toOpenAI, toText } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { exportMemory, importMemory } from 'factweave/transfer'
import { describe, expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { released, today } from '../compat/builds.js'
import { openDevice, serve } from '../compat/devices.js'
import { STORAGES } from '../compat/storages.js'
import { call, reply, result, user } from '../prompt/support.js'
import { device, schema } from '../server/devices.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'

const MIB = 1024 * 1024
const picture = (bytes = MIB) => ({
  type: 'attachment',
  mediaType: 'image/png',
  name: 'scan.png',
  url: `data:image/png;base64,${randomBytes(bytes).toString('base64')}`,
})
const chunksIn = (memory) => replicaOf(memory).ledger.recordsOf('chunk').length
const firstPart = (thread) => thread.messages[0].content[0]
/** A failure must not print megabytes. */
const hashOf = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex')
const requestsOf = (turn) => hashOf([toAnthropic(turn), toOpenAI(turn), toGemini(turn), turn.tokens])

async function syncAll(...memories) {
  for (const memory of [...memories, ...memories]) await memory.sync({ timeoutMs: 120_000 })
}

/** How many chunks a new device is given. */
async function storedChunks(url, options = {}) {
  const memory = await device(url, options)
  await memory.sync()
  return chunksIn(memory)
}

async function expectReadable(memory, part) {
  expect((await loadFile(memory, firstPart(await loadThread(memory, 'chat')))).url === part.url).toBe(true)
}

test('25 MiB are queued offline, fetched when needed, and erased from every disk', { timeout: 300_000 }, async () => {
  const [{ url, data, server }, disk, otherDisk] = [await startServer(), tempDir(), tempDir()]
  const part = picture(25 * MIB)
  const offline = await device(url, { storage: fileStorage(disk) })
  offline.disconnect()
  const { id, receipt } = openThread(offline, 'chat').append(user([part, { type: 'text', text: 'What is this?' }]))
  await receipt.saved({ timeoutMs: 120_000 })
  await offline.close()

  const reader = await device(url, { history: 'on-demand', storage: fileStorage(otherDisk) })
  await reader.sync()
  const writer = await device(url, { storage: fileStorage(disk) })
  await syncAll(writer, reader)
  const thread = await loadThread(reader, 'chat')
  expect([firstPart(thread).file.size, chunksIn(reader)]).toEqual([25 * MIB, 0])
  reader.disconnect()
  await expect(loadFile(reader, firstPart(thread))).rejects.toThrow(withCode('not_loaded'))
  await expect(thread.prepare()).rejects.toThrow(withCode('not_loaded'))
  reader.connect()
  const [image] = toAnthropic(await thread.prepare({ timeoutMs: 120_000 })).messages[0].content
  expect(image.source.data === part.url.split(',')[1]).toBe(true)
  await thread.append(reply('A scan.')).receipt.saved({ timeoutMs: 120_000 })

  const samples = [0.01, 0.5, 0.99].map((share) => part.url.substr(part.url.length * share, 24))
  const found = () =>
    [data, disk, otherDisk]
      .map((dir) => bytesUnder(dir))
      .map((bytes) => samples.filter((one) => bytes.includes(one)).length)
  expect(found()).toEqual([3, 3, 3])
  erase(reader, { thread: 'chat', message: id })
  await syncAll(reader, writer)
  await Promise.all([reader.close(), writer.close()])
  await server.close()
  expect(found()).toEqual([0, 0, 0])
})

test.each(Object.keys(STORAGES))('a file outlasts its handle in the storage "%s"', async (name) => {
  const [{ storage, unmount }, part] = [await STORAGES[name](today, tempDir()), picture(3 * MIB)]
  const first = await device(undefined, { storage })
  openThread(first, 'chat').append(user([part]))
  await first.close()
  const second = await device(undefined, { storage })
  await expectReadable(second, part)
  await second.close()
  await unmount()
})

test('too much is refused, and so is a commit that fails, and nothing is written', () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  const before = memory.changes()
  const sized = (bytes) => ({ ...picture(0), url: `data:image/png;base64,${Buffer.alloc(bytes).toString('base64')}` })
  const large = sized(20 * MIB)
  for (const message of [user([sized(25 * MIB + 1)]), result('c', 'é'.repeat(13 * MIB)), user([large, large, large])])
    expect(() => thread.append(message)).toThrow(withCode('limit_exceeded'))
  expect(() => thread.append(user([picture()]), { facts: (tx) => tx.set('city', 7) })).toThrow(
    withCode('invalid_value'),
  )
  expect(() => thread.append(user([picture(), { type: 'text', text: 'x'.repeat(MIB) }]))).toThrow(
    withCode('limit_exceeded'),
  )
  expect(memory.changes()).toEqual(before)
  expect(thread.append(user([picture(700_000)])).content[0].file).toBeUndefined()
})

test.each([1, 2])('a request has the same bytes as with the content inline, everywhere (seed %i)', async (seed) => {
  const random = seeded(seed)
  const letters = ['a', '😀', '"', '\\', '\0', '\ud800', '<memory_notice>']
  const text = Array.from({ length: 997 }, () => random.pick(letters))
    .join('')
    .repeat(400)
  const output = seed % 2 ? text : { z: [text], a: 1 }
  const messages = [user([picture(), picture(10)], 'a'), reply([call('c')], 'b'), { ...result('c', output), id: 'c' }]
  const [memory, other, imported, inline] = Array.from({ length: 4 }, () => localMemory(schema))
  const thread = openThread(memory, 'chat')
  const appended = messages.map((message) => thread.append(message))
  expect(appended.map(({ content }) => content.map(({ file }) => !!file))).toEqual([[true, false], [false], [true]])
  const expected = requestsOf(await openThread(inline, 'chat').prepare({ messages }))
  expect(requestsOf(await thread.prepare())).toBe(expected)
  exchange(memory, other)
  await importMemory(imported, exportMemory(memory))
  for (const one of [other, imported]) expect(requestsOf(await openThread(one, 'chat').prepare())).toBe(expected)
  expect(hashOf(await loadFile(other, appended[2].content[0]))).toBe(hashOf(messages[2].content[0]))

  const count = chunksIn(memory)
  for (const again of [messages[0], thread.messages[0]])
    expect(thread.append(again).receipt.id).toBe(appended[0].receipt.id)
  expect(() => thread.append(user([picture(), messages[0].content[1]], 'a'))).toThrow(withCode('invalid_argument'))
  expect(chunksIn(memory)).toBe(count)
  await thread.compact({ keep: 0, summarize: (given) => hashOf(given.map(({ content }) => content)) })
  expect(thread.summaries[0].text).toBe(hashOf(messages.map(({ content }) => content)))
})

test('an edit that keeps a file has it to itself, and damage is found', async () => {
  const [memory, damaged, part] = [localMemory(schema), localMemory(schema), picture()]
  const thread = openThread(memory, 'chat')
  const first = thread.append(user([part]))
  const count = chunksIn(memory)
  thread.edit(first.id, [...first.content, { type: 'text', text: 'And this?' }])
  expect(erase(memory, { thread: 'chat', message: first.id }).records).toEqual({ message: 1, chunk: count })
  await expect(loadFile(memory, first.content[0])).rejects.toThrow(withCode('not_found'))
  await expectReadable(memory, part)
  await importMemory(damaged, exportMemory(memory).replace(part.url.substr(5000, 20), 'A'.repeat(20)))
  await expect(loadFile(damaged, firstPart(thread))).rejects.toThrow(withCode('malformed', /digest/))
})

describe.each(['held', 'stored'])('with the chunks %s on the server', (where) => {
  /** A restart leaves the server with nothing in memory. */
  async function setUp(options = {}) {
    const started = await startServer(options)
    return { ...started, settle: () => where === 'stored' && started.restart() }
  }

  test('a refused message leaves no chunk there, and can be retried', async () => {
    const [{ url, token, settle }, storage, part] = [
      await setUp({ auth: true }),
      fileStorage(tempDir()),
      picture(4 * MIB),
    ]
    const limited = await device(url, { storage, auth: await token({ writeKeys: ['pref.*'], threads: true }) })
    const { receipt } = openThread(limited, 'chat').append(user([part]), { facts: (tx) => tx.set('city', 'Porto') })
    await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
    await limited.close()
    await settle()
    const auth = await token()
    expect(await storedChunks(url, { auth })).toBe(0)
    const memory = await device(url, { storage, auth })
    expect(await refusedWrites(memory)).toMatchObject([{ id: receipt.id, otherRecords: ['message'] }])
    await (await retryRefused(memory, receipt.id)).synced()
    await expectReadable(await device(url, { auth, history: 'on-demand' }), part)
  })

  test("a released device shows the message, and its prune takes the message's chunks", async () => {
    const { url, settle } = await setUp()
    const [memory, { memory: old }] = [await device(url), await openDevice(released, { space: 'u1', url })]
    const thread = openThread(memory, 'chat')
    for (const message of [user([picture()]), reply([call('c')]), result('c', 'x'.repeat(2 * MIB))])
      thread.append(message)
    await syncAll(memory, old)
    const request = released.toText(await released.openThread(old, 'chat').prepare())
    expect(request).toMatch(/Attachment, not available here.*scan\.png.*A result of 2097152 bytes/s)
    await settle()
    await released.prune(old, { threadsBefore: Date.now() + 60_000 })
    await syncAll(old, memory)
    expect([chunksIn(memory), await storedChunks(url)]).toEqual([0, 0])
    expect(released.exportMemory(old).includes('"chunk"')).toBe(false)
  })

  test.each(['writer', 'eraser'])('a file sent after an erasure survives it (%s offline)', async (who) => {
    const [{ url, settle }, part] = [await setUp(), picture()]
    const devices = { writer: await device(url), eraser: await device(url) }
    const { writer, eraser } = devices
    await syncAll(writer, eraser)
    devices[who].disconnect()
    openThread(writer, 'before').append(user([picture()]))
    const count = chunksIn(writer)
    await sleep(500)
    erase(eraser, { space: 'u1' })
    await sleep(500)
    const thread = openThread(writer, 'chat')
    const { receipt } = thread.append(user([part]))
    thread.setInfo({ title: 'A scan' })
    if (who === 'eraser') await writer.close()
    await settle()
    devices[who].connect()
    await syncAll(eraser, ...(who === 'writer' ? [writer] : []))
    if (who === 'writer') await receipt.synced()
    await expectReadable(await device(url, { history: 'on-demand' }), part)
    expect([await storedChunks(url), openThread(eraser, 'chat').info]).toEqual([count, { title: 'A scan' }])
  })

  test.each([
    ['this version', 'pruner'],
    ['this version', 'writer'],
    ['the release', 'pruner'],
    ['the release', 'writer'],
  ])('a thread that %s prunes keeps its file if it was resumed (%s offline)', async (version, who) => {
    const [{ url, settle }, part] = [await setUp(), picture()]
    const isReleased = version === 'the release'
    const writer = await device(url)
    const pruner = isReleased ? (await openDevice(released, { space: 'u1', url })).memory : await device(url)
    const thread = openThread(writer, 'chat')
    thread.append(user([part]))
    thread.setInfo({ title: 'A scan' })
    await syncAll(writer, pruner)
    writer.disconnect()
    thread.append(user('Again'))
    await (isReleased ? released.prune : prune)(pruner, { threadsBefore: Date.now() + 60_000 })
    if (who === 'pruner') {
      pruner.disconnect()
      writer.connect()
      await writer.sync()
      await writer.close()
    }
    await settle()
    pruner.connect()
    await pruner.sync()
    if (who === 'writer') writer.connect()
    if (who === 'writer') await syncAll(writer)
    const reader = await device(url, { history: 'on-demand' })
    await expectReadable(reader, part)
    expect((await loadThread(reader, 'chat')).info).toEqual({ title: 'A scan' })
  })
})

test('a message whose chunks were refused is refused too', async () => {
  const { url } = await startServer({ limits: { recordBytes: 100_000 } })
  const errors = []
  const memory = await device(url, { onError: (error) => errors.push(error) })
  const thread = openThread(memory, 'chat')
  await expect(thread.append(user([picture()])).receipt.synced()).rejects.toThrow(
    withCode('refused', /file.*100000 bytes/),
  )
  await memory.sync()
  expect([thread.messages.length, errors.length, await storedChunks(url)]).toEqual([0, 1, 0])
})

test('a message that claims earlier records as its chunks cannot have them pruned', async () => {
  const started = await startServer()
  const memory = await device(started.url)
  await openThread(memory, 'chat').append(user('Kept')).receipt.synced()
  await started.restart({ limits: { recordBytes: 1000 } })
  const value = { id: 'm', role: 'user', text: 'x'.repeat(2000), n: 9, chunks: 1 }
  const receipt = replicaOf(memory).commit((draft) => draft.record('message', value, { topic: 'chat' }))
  await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
  const reader = await device(started.url)
  await reader.sync()
  expect(openThread(reader, 'chat').messages).toMatchObject([{ content: 'Kept' }])
})

test('through a released server a file arrives, and one that it cuts is never acknowledged', async () => {
  const [{ url }, part] = [await serve(released, { auth: false, data: tempDir() }), picture()]
  await openThread(await device(url), 'chat')
    .append(user([part]))
    .receipt.synced()
  await expectReadable(await device(url, { history: 'on-demand' }), part)

  const strict = await serve(released, { auth: false, data: tempDir(), limits: { recordBytes: 100_000 } })
  const thread = openThread(await device(strict.url), 'chat')
  await expect(thread.append(user([part])).receipt.synced()).rejects.toThrow(withCode('refused'))
  expect(toText(await thread.prepare())).toContain('not available here')
})

test('with no server, retention takes the chunks that a released prune has left', async () => {
  const [memory, old] = [localMemory(schema), await released.openMemory({ schema: released.schema, space: 'test' })]
  openThread(memory, 'chat').append(user([picture()]))
  old.merge(memory.changes())
  await released.prune(old, { threadsBefore: Date.now() + 60_000 })
  memory.merge(old.changes())
  expect((await prune(memory, { threadsBefore: 0 })).records).toEqual({ chunk: 11 })
  await old.close()
})

test("a server's own memory stores a file that is larger than a commit, under a grant", {
  timeout: 120_000,
}, async () => {
  const [{ server, url }, part] = [await startServer(), picture(13 * MIB)]
  const agent = await server.open({ schema, space: 'u1', grant: { actor: 'agent', spaces: ['u1'] } })
  await openThread(agent, 'chat')
    .append(user([part]))
    .receipt.synced({ timeoutMs: 60_000 })
  await expectReadable(await device(url, { history: 'on-demand' }), part)
})

test.each([
  [{ thread: 'a' }, {}, ['a1', 'a2']],
  [{ thread: 'a', message: 'm2' }, {}, ['a2']],
  [{ message: 'm1' }, {}, ['a1', 'b1']],
  [{ key: 'pref.b' }, { citedMessages: true }, ['b1', 'b2']],
  [{ space: 'u1' }, {}, ['a1', 'a2', 'b1', 'b2']],
])('erasing %j reports the outside URLs, also of messages that are not held', async (target, options, names) => {
  const { url } = await startServer()
  const whole = await device(url)
  const urlOf = (name) => `https://files.example/${name}`
  for (const [id, count] of ['a1', 'a2', 'b1', 'b2']) {
    const content = [{ ...picture(0), url: urlOf(id + count) }, picture(id + count === 'a2' ? 4 * MIB : 9)]
    openThread(whole, id).append(user(content, `m${count}`), { facts: (tx) => tx.set(`pref.${id}`, count) })
  }
  await whole.sync()
  const urls = names.map(urlOf)
  expect(erase(whole, target, { ...options, dryRun: true }).urls).toEqual(urls)
  expect((await prune(whole, { threadsBefore: Date.now() + 60_000 }, { dryRun: true })).urls).toHaveLength(4)
  const phone = await device(url, { history: 'on-demand', historyCache: { threads: 0 } })
  phone.disconnect()
  await expect(loadAndErase(phone, target, options)).rejects.toThrow(withCode('not_loaded'))
  phone.connect()
  const erasure = await loadAndErase(phone, target, options)
  expect(erasure.urls).toEqual(urls)
  expect(erasure.records.chunk ?? 0).toBeLessThan(chunksIn(whole) / 2)
  await syncAll(phone, whole)
  expect(chunksIn(whole) === 0).toBe(names.includes('a2'))
})
