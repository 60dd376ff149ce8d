import { fork } from 'node:child_process'
import { once } from 'node:events'
import { defineSchema, fact, handoff, openMemory } from 'factweave'
import { pack } from 'factweave/agent'
import { estimateTokens } from 'factweave/prompt'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { delayProxy } from './delay-proxy.js'

const HANDOFFS = 10_000
const schema = defineSchema({ 'task.*': fact(z.string()) })

async function open(url, options = {}) {
  const memory = await openMemory({ schema, space: 'handoff', source: 'stated', url, onError() {}, ...options })
  onTestFinished(() => memory.close())
  return memory
}

test('10,000 handoffs between two processes miss nothing with after, and do miss without it', async () => {
  const random = seeded(4)
  const url = await delayProxy((await startServer()).url, () => 5 + random.int(40))
  const reader = await open(url)
  await reader.sync()
  const writer = fork(new URL('handoff-writer.ts', import.meta.url), [url, String(HANDOFFS)], {
    execArgv: ['--import', 'tsx'],
  })
  onTestFinished(() => void writer.kill())

  const misses = async (value, after) => {
    const { text } = await pack(reader, { after, query: value, tokenBudget: 40, timeoutMs: 100_000 })
    return !text.includes(`"${value}"`)
  }
  const [demanding, hoping, values] = [[], [], []]
  writer.on('message', ({ value, receipt, endsWave }) => {
    values.push(value)
    hoping.push(misses(value))
    demanding.push(misses(value, receipt))
    if (endsWave) writer.send('next')
  })
  expect((await once(writer, 'close'))[0]).toBe(0)

  const count = async (results) => (await Promise.all(results)).filter(Boolean).length
  const [withAfter, without] = [await count(demanding), await count(hoping)]
  console.info(`Of ${values.length} handoffs, ${withAfter} missed with after and ${without} without.`)
  expect(values).toHaveLength(HANDOFFS)
  expect(withAfter).toBe(0)
  expect(without).toBeGreaterThan(0)
  // The misses were of timing: once the writes are here, the same reads find them.
  expect(await count(values.slice(-500).map((value) => misses(value)))).toBe(0)
}, 120_000)

test('minSeq waits for a place in the log, and the lag grows while offline', async () => {
  const { url } = await startServer()
  let now = Date.now()
  const [writer, reader] = [await open(url), await open(await delayProxy(url, () => 20), { now: () => now })]
  expect(await pack(reader)).toMatchObject({ coveredSeq: 0, freshnessLagMs: Number.POSITIVE_INFINITY })
  const point = await writer.set('task.a', 'first').synced()
  for (const minSeq of [point, point.seq]) {
    const packed = await pack(reader, { minSeq })
    expect(packed).toMatchObject({ text: expect.stringContaining('first'), epoch: point.epoch, freshnessLagMs: 0 })
    expect(packed.coveredSeq).toBeGreaterThanOrEqual(point.seq)
  }

  reader.disconnect()
  now += 5000
  const { seq } = await writer.set('task.b', 'second').synced()
  expect(await pack(reader)).toMatchObject({ text: expect.not.stringContaining('second'), freshnessLagMs: 5000 })
  await expect(pack(reader, { minSeq: seq, timeoutMs: 20 })).rejects.toThrow(withCode('timeout', /seq.*disconnected/))
  const waiting = pack(reader, {
    minSeq: seq,
    tokenBudget: estimateTokens('<memory>\ntask.b: "second"\n</memory>') + 2,
  })
  reader.connect()
  expect(await waiting).toMatchObject({ text: expect.stringContaining('second'), omitted: ['task.a'] })
})

test("a writer's own seq is reached, and one of another epoch is an error", async () => {
  const [here, elsewhere] = [await open((await startServer()).url), await open((await startServer()).url)]
  const [point, foreign] = [await here.set('task.a', 'x').synced(), await elsewhere.set('task.a', 'y').synced()]
  expect((await pack(here, { minSeq: point })).coveredSeq).toBeGreaterThanOrEqual(point.seq)
  await expect(pack(here, { minSeq: foreign })).rejects.toThrow(withCode('stale_read', /epoch/))
})

test('a write that the server refused is an error for whoever demands it', async () => {
  const { url, server } = await startServer({ schema: defineSchema({ 'task.*': fact(z.string().max(3)) }) })
  const [writer, reader] = [await open(url), await open(url)]
  const peer = await server.open({ schema, space: 'handoff' })
  const after = writer.set('task.a', 'too long').id
  for (const memory of [reader, peer])
    await expect(pack(memory, { after })).rejects.toThrow(withCode('refused', /invalid_value/))
  await peer.close()
})

test('with the socket down, a handoff string brings the write to a pack on the server', async () => {
  const { url, server, token } = await startServer({ auth: true })
  const auth = await token()
  const phone = await open(url, { auth })
  await phone.sync()
  phone.disconnect()
  phone.set('task.a', 'offline')
  const { after } = await server.admit({ space: 'handoff', token: auth, handoff: handoff(phone) })
  const peer = await server.open({ schema, space: 'handoff' })
  const packed = await pack(peer, { after })
  await peer.close()
  expect(packed.text).toContain('offline')
  expect(packed.coveredSeq).toBeGreaterThan(0)
  expect(packed.freshnessLagMs).toBeLessThan(Number.POSITIVE_INFINITY)
})
