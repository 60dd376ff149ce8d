import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setImmediate as nextTask } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { counter, defineSchema, fact, type Memory, openMemory, set } from 'factweave'
import { render } from 'factweave/prompt'
import { createServer } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { z } from 'zod'
import { canonicalJson } from '../../packages/core/index.js'
import { seeded } from '../support/random.js'
import type { Answer, Timeline } from './timeline-file.js'

const DEVICES = ['phone', 'browser', 'agent']

/** Each key is declared by what the timeline does to it. */
function schemaFor(messages) {
  const kinds = { add: set(z.json()), increment: counter(), set: fact(z.json()) }
  const written = messages.flatMap(({ ops }) => ops).filter(({ op }) => op !== 'retract')
  return defineSchema({
    '*': kinds.set,
    ...Object.fromEntries(written.filter(({ op }) => op !== 'set').map(({ op, key }) => [key, kinds[op] ?? kinds.add])),
  })
}

/** What the memory holds for an answer, and what it should, in a form that can be compared. */
function compare(memory: Memory, answer: Answer): [unknown, unknown] {
  const sorted = (members) => [members ?? []].flat().map(canonicalJson).sort()
  if ('members' in answer) return [sorted(memory.get(answer.key)), sorted(answer.members)]
  if ('key' in answer) return [memory.get(answer.key) ?? null, answer.value]
  const under = memory.entries().filter(([key]) => key.startsWith(answer.prefix))
  if ('sum' in answer) return [under.reduce((sum, [, value]) => sum + value, 0), answer.sum]
  return [Object.fromEntries(under.map(([key, value]) => [key.slice(answer.prefix.length), value])), answer.entries]
}

async function deal(messages, memories: Memory[], random) {
  const tally = { operations: 0, offline: 0 }
  for (const { at, ops } of messages) {
    const memory = random.pick(memories)
    const isOffline = memory.status.connection === 'disconnected'
    memory.commit(
      (tx) => {
        for (const { op, key, value } of ops) op === 'retract' ? tx.retract(key) : tx[op](key, value)
      },
      { saidAt: at },
    )
    tally.operations += ops.length
    if (isOffline) tally.offline += ops.length
    if (!isOffline && random.chance(0.2)) await memory.sync({ timeoutMs: 30_000 })
    else await nextTask()
    if (random.chance(0.15)) isOffline ? memory.connect() : memory.disconnect()
  }
  return tally
}

/** Deals a timeline's messages at random over three devices that drop offline, through a real server on SQLite. */
export async function replay(timeline: Timeline, seed: number) {
  const messages = timeline.sessions.flatMap((session) => session.messages).filter(({ ops }) => ops.length)
  const schema = schemaFor(messages)
  const dir = mkdtempSync(join(tmpdir(), 'factweave-'))
  const server = await createServer({ data: join(dir, 'server'), auth: false })
  const memories: Memory[] = []
  try {
    const url = await server.listen({ port: 0 })
    for (const actor of DEVICES) {
      const storage = fileStorage(join(dir, actor))
      memories.push(await openMemory({ schema, space: 'timeline', source: 'stated', url, actor, storage }))
    }
    const tally = await deal(messages, memories, seeded(seed))
    for (const memory of memories) memory.connect()
    for (const memory of [...memories, ...memories]) await memory.sync({ timeoutMs: 30_000 })
    const devices = memories.map((memory, index) => ({
      name: DEVICES[index],
      text: render(memory.pin()).text,
      misses: timeline.expected.flatMap((answer) => {
        const [found, expected] = compare(memory, answer)
        return isDeepStrictEqual(found, expected) ? [] : [{ question: answer.key ?? answer.prefix, found, expected }]
      }),
    }))
    return { ...tally, devices, isIdentical: devices.every(({ text }) => text === devices[0].text) }
  } finally {
    await Promise.all(memories.map((memory) => memory.close()))
    await server.close()
    rmSync(dir, { recursive: true, force: true })
  }
}
