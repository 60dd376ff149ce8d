import { erase } from 'factweave'
import { loadThread, openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { orderOf, replicaOf, stagePrune } from '../../packages/core/index.js'
import { device } from '../server/devices.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { chat, heldOf, idsOf, phoneOf, requestOf, summarize, wholeCopyOf } from './tails.js'

const [FIRST, SEEDS] = [Number(process.env.TAIL_FIRST ?? 1), Number(process.env.TAIL_SEEDS ?? 2)]
const STEPS = 45

/** Offline, a compaction that starts elsewhere than the last one lacks its first messages. */
const unlessNotLoaded = (error) => expect(error.code).toBe('not_loaded')

async function play(seed: number) {
  const random = seeded(seed)
  const below = random.int
  const { pick } = random
  // Mostly near the end, and now and then anywhere.
  const recent = (list) => (below(5) ? pick(list.slice(-12)) : pick(list))
  let time = Date.now() - 1e6
  const now = () => time++
  const { url } = await startServer()
  const whole = await device(url, { now })
  const keepFirst = pick([0, 0, 2])
  const storages = [0, 1].map(() => fileStorage(tempDir()))
  const open = (index) => phoneOf(url, { now, storage: storages[index] })
  const devices = [{ memory: await open(0) }, { memory: await open(1) }, { memory: await open(2) }, { memory: whole }]
  const settle = async () => {
    const online = devices.filter(({ memory }) => memory.status.connection !== 'disconnected')
    for (const _ of [1, 2]) await Promise.all(online.map(({ memory }) => memory.sync()))
  }
  const forgetHandles = () => {
    for (const one of devices) one.thread = undefined
  }
  const counts = { turns: 0, onTail: 0 }
  let calls = 0

  async function turn(one) {
    await settle()
    const options = { tokenBudget: seed % 2 ? 60 : undefined }
    const expected = await wholeCopyOf(whole, { now }).prepare(options)
    const given = await one.thread.prepare(options)
    expect(requestOf(given)).toEqual(requestOf(expected))
    const shown = idsOf(one.thread.messages)
    expect(shown).toEqual(idsOf(expected.conversation).slice(-shown.length))
    if (shown.length < expected.conversation.length) expect(one.thread.hasEarlier).toBe(true)
    await settle()
    // What it stored means the same to a device that holds everything.
    expect(requestOf(await wholeCopyOf(whole, { now }).prepare(options))).toEqual(requestOf(given))
    counts.turns++
    counts.onTail += Number(one.thread.hasEarlier)
  }
  const ask = (one) => one.thread.append({ role: 'user', content: `q${time}` })
  const answer = (one) => one.thread.append({ role: 'assistant', content: `a${time}` })
  const exchange = async (one) => {
    ask(one)
    await turn(one)
    answer(one)
  }
  async function compact(one) {
    const options = { summarize, keepFirst: below(12) ? keepFirst : below(4), keep: pick([0, 3, 4, 9]) }
    await settle()
    const expected = await wholeCopyOf(whole, { now }).compact(options)
    const given = await one.thread.compact(options)
    expect([given?.text, given?.messages]).toEqual([expected?.text, expected?.messages])
  }
  const grow = async (one) => {
    chat(one.thread, 10 + below(25), `b${time}`)
    await compact(one)
    if (below(3)) await exchange(one)
  }
  const call = (one) => {
    const id = `c${below(3) ? calls++ : 0}`
    one.thread.append({ role: 'assistant', content: [{ type: 'tool-call', id, name: 'look', input: {} }] })
    return () => one.thread.append({ role: 'tool', content: [{ type: 'tool-result', id, output: `r${time}` }] })
  }
  const actions = {
    exchange,
    grow,
    growAgain: grow,
    growMore: grow,
    fact: (one) => one.memory.set(`pref.k${below(6)}`, `v${time}`),
    async toolLoop(one) {
      ask(one)
      for (let step = below(3); step >= 0; step--) {
        await turn(one)
        call(one)()
        if (!below(3)) await compact(one)
      }
      await turn(one)
      answer(one)
    },
    async lateResult(one) {
      ask(one)
      const finish = call(one)
      await (below(2) ? grow(one) : exchange(one))
      await exchange(one)
      finish()
      forgetHandles()
    },
    async edit(one) {
      if (!below(3)) await one.thread.loadEarlier({ count: 1 + below(80) })
      const { thread } = one
      const message = recent(thread.messages.filter(({ role }) => role !== 'tool'))
      if (!message) return
      if (message.role === 'user') thread.edit(message.id, `e${time}`)
      else {
        thread.regenerate(message.id)
        answer(one)
        ask(one)
      }
      forgetHandles()
      one.thread = thread
      await turn(one)
      answer(one)
    },
    async away(one) {
      const other = devices.find((next) => next !== one)
      one.memory.disconnect()
      if (one.memory === whole) return whole.connect()
      if (below(2)) chat(one.thread, 1 + below(2), `late${time}`)
      other.thread ??= await loadThread(other.memory, 't')
      for (let rounds = below(3); rounds >= 0; rounds--) await grow(other)
      one.memory.connect()
    },
    async race(one) {
      const other = pick(devices.filter((next) => next !== one))
      other.thread ??= await loadThread(other.memory, 't')
      for (const { thread } of [one, other]) {
        if (!thread.messages.length) await thread.loadEarlier()
        await thread.prepare()
        await settle()
      }
      for (const { memory } of [one, other]) memory.disconnect()
      for (const racer of [one, other]) {
        chat(racer.thread, below(6), `x${time}`)
        if (below(2)) await racer.thread.compact({ summarize, keepFirst }).catch(unlessNotLoaded)
        ask(racer)
        await racer.thread.prepare()
        answer(racer)
      }
      for (const { memory } of [one, other]) memory.connect()
    },
    async reopen(one) {
      const index = devices.indexOf(one)
      if (one.memory === whole) return
      await one.memory.close()
      const { memory } = devices[3]
      chat(openThread(memory, 't'), below(3), `w${time}`)
      await memory.sync()
      Object.assign(one, { memory: await open(index), thread: undefined })
    },
    unload({ memory }) {
      if (memory === whole) return
      const nodes = [...heldOf(memory), ...heldOf(memory, 'journal')].sort((a, b) => orderOf(a) - orderOf(b))
      const { ledger } = replicaOf(memory)
      const others = [...ledger.recordsOf('piece'), ...heldOf(memory, 'summary')].filter(() => !below(3))
      ledger.unload([...nodes.slice(0, below(nodes.length * 1.3)), ...others])
    },
    remove() {
      const record = recent([...heldOf(whole)].sort((a, b) => orderOf(a) - orderOf(b)))
      const kind = below(4)
      if (kind === 0) erase(whole, { key: `pref.k${below(6)}` })
      else if (kind === 1)
        replicaOf(whole).commit((draft) => stagePrune(draft, [pick([record, recent(heldOf(whole, 'journal'))])]))
      else erase(whole, { thread: 't', message: record.value.id })
      forgetHandles()
    },
    page: (one) => one.thread.loadEarlier({ count: 1 + below(60) }),
    forget: (one) => Object.assign(one, { thread: undefined }),
  }

  devices[3].thread = openThread(whole, 't')
  await exchange(devices[3])
  for (const _ of [1, 2, 3]) await grow(devices[3])
  const log = []
  try {
    for (let step = 0; step < STEPS; step++) {
      const [one, name] = [pick(devices), step < 3 ? 'reopen' : pick(Object.keys(actions))]
      log.push(`${devices.indexOf(one)} ${name}`)
      await settle()
      one.thread ??= await loadThread(one.memory, 't')
      // An unloaded handle is brought back by its next load.
      if (!one.thread.messages.length) await one.thread.loadEarlier()
      await actions[name](one)
      await settle()
      const next = below(2) ? await phoneOf(url, { now }) : undefined
      const taker = next ? { memory: next } : pick(devices)
      log.push(`${devices.indexOf(taker)} turn`)
      taker.thread ??= await loadThread(taker.memory, 't')
      if (!taker.thread.messages.length) await taker.thread.loadEarlier()
      if (next) devices.push(taker)
      await exchange(taker)
      await settle()
      if (next) await devices.pop().memory.close()
    }
  } catch (error) {
    error.message = `After ${log.slice(-8).join(', ')} (${log.length}): ${error.message}`
    throw error
  }
  return counts
}

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST + index))(
  'whole and on-demand devices take turns in one thread, and build the same requests (seed %i)',
  async (seed) => {
    const counts = await play(seed)
    expect(counts.onTail).toBeGreaterThan(counts.turns / 10)
  },
  240_000,
)
