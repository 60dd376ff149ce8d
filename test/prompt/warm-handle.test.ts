import { inspect } from 'node:util'
import { prune } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test, vi } from 'vitest'
import { erase, replicaOf } from '../../packages/core/index.js'
import { Branch } from '../../packages/prompt/conversation/branch.js'
import { Tree } from '../../packages/prompt/conversation/tree.js'
import { seeded } from '../support/random.js'
import { call, chat, contents, device, reply, result, user, wire } from './support.js'

/** Set PREFIX_SEEDS for a longer run. */
const SEEDS = Number(process.env.PREFIX_SEEDS ?? 12)
/** In this history, one late message lets in others. */
const RARE_SEED = 81

function reopened(memory) {
  const fresh = device()
  fresh.merge(memory.changes())
  return fresh
}

async function summarize(memory, thread, options) {
  const write = vi.fn((messages) => `Of ${messages.length}`)
  const summary = await thread.compact({ ...options, summarize: write })
  const record = summary && replicaOf(memory).ledger.get(summary.id)
  return { input: write.mock.lastCall?.[0], value: record?.value, about: record?.fields.about }
}

test('a handle that stays open agrees with a new replica, through late messages, edits, erasure and pruning', async () => {
  for (const seed of new Set([RARE_SEED, ...Array.from({ length: SEEDS }, (_, index) => index + 1)])) {
    const random = seeded(seed)
    let now = 1000
    const devices = [0, 1, 2].map(() => device({ random, now: () => now }))
    const threads = devices.map((memory) => openThread(memory, 'chat'))
    for (let step = 0; step < 60; step++) {
      now++
      const where = `seed ${seed}, step ${step}`
      const index = random.pick([0, 0, 0, 1, 2])
      const [memory, thread] = [devices[index], threads[index]]
      const target = random.pick(thread.messages)
      const key = `key${random.int(8)}`
      const merge = () => memory.merge(random.pick(devices).changes())
      const events = [
        merge,
        merge,
        merge,
        () => target?.role === 'user' && thread.edit(target.id, `Edit ${step}`),
        () => target?.role === 'assistant' && thread.regenerate(target.id),
        () => target && erase(memory, { message: target.id }),
        () => memory.erase(key),
        () => random.chance(0.3) && prune(memory, { journalsBefore: now }),
      ]
      if (random.chance(0.5)) await random.pick(events)()
      if (random.chance(0.5)) random.pick([() => memory.set(key, step), () => memory.retract(key)])()
      thread.append(user(`Message ${step}`))
      const turn = await thread.prepare()

      // This request is now the latest, so a new handle opens on its branch.
      const fresh = reopened(memory)
      const cold = openThread(fresh, 'chat')
      expect(thread.messages, where).toEqual(cold.messages)
      expect(turn.conversation, where).toEqual(cold.messages)
      expect(wire(await thread.prepare()), where).toEqual(wire(turn))
      expect(wire(await cold.prepare()), where).toEqual(wire(turn))
      if (random.chance(0.3)) {
        const options = { keep: random.int(4), keepFirst: random.pick([0, 0, 2]) }
        expect(await summarize(memory, thread, options), where).toEqual(await summarize(fresh, cold, options))
      }
      const usesTool = random.chance(0.2)
      thread.append(reply(usesTool ? [call(`c${step}`)] : `Reply ${step}`))
      if (usesTool && random.chance(0.7)) thread.append(result(`c${step}`))
    }
  }
})

test("a turn's conversation and a list of messages hold still while the thread goes on", async () => {
  const thread = openThread(device(), 'chat')
  const turn = await chat(thread, 'One')
  const { messages } = thread
  await chat(thread, 'Two')
  expect([turn.conversation.length, messages.length]).toEqual([1, 2])
})

test('a message that comes back after its erasure was refused takes its old place', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  for (const text of ['One', 'Two', 'Three']) thread.append(user(text, text))
  const { ledger } = replicaOf(memory)
  const before = ledger.encodeAll()
  const start = ledger.size
  erase(memory, { message: 'Two' })
  expect(contents(thread)).toEqual(['One', 'Three'])
  for (const marker of ledger.arrivedSince(start)) marker.gone = 'refused'
  ledger.markers.sweep()
  ledger.revive(before)
  expect(contents(thread)).toEqual(['One', 'Two', 'Three'])
})

test('a path lets go of an erased message', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const [, { id }] = ['One', 'Zanzibar', 'Three'].map((text) => thread.append(user(text)))
  const branch = new Branch(new Tree(replicaOf(memory).ledger, 'chat'))
  const held = () => inspect({ ...branch.read().path, tree: undefined }, { depth: null })
  expect(held()).toContain('Zanzibar')
  erase(memory, { message: id })
  expect(held()).not.toContain('Zanzibar')
})
