import { expect, it } from 'vitest'
import { handoff } from '../../packages/client/handoff.js'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { copyStore, Hub, memoryStore } from '../../packages/server/index.js'
import { route } from '../simulation/network.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { schema, USER } from './support.js'

const FIRST_SEED = Number(process.env.SEED ?? 1)
const SEEDS = Number(process.env.SEEDS ?? 25)
const STEPS = 60

/** Two nodes that miss half of each other's hints, and devices on the simulation's network. */
function world(seed) {
  const [time, random] = [virtualTime(), seeded(seed)]
  const store = memoryStore({ random, now: time.now })
  const auth = { authenticate: ({ token }) => JSON.parse(token) }
  const nodes = [0, 1].map(() => {
    const handle = store.reopen()
    const { watch } = handle
    handle.watch = (listener) => watch((hint) => random.chance(0.5) && listener(hint))
    const read = (...args) => handle.read(...args)
    // With an even seed there is no index, as for a store that an app has wrapped.
    const own = seed % 2 ? handle : { ...handle, read, deletions: handle.deletions }
    return { hub: new Hub({ store: own, auth, clock: time, random }), sockets: new Set() }
  })
  return { time, random, store, nodes, hub: () => random.pick(nodes).hub }
}

async function run(seed) {
  const { time, random, store, nodes, hub } = world(seed)
  /** Odd while the space is deleted. */
  let life = 0
  let writes = 0
  const [devices, agents, backups, handoffs] = [[], [], [], []]
  /** Keys that the present life must end with. */
  let promised = []
  const token = () => JSON.stringify({ actor: 'user', spaces: [USER], issuedAt: time.now() })
  /** Each value names the life that its writer belongs to. */
  const write = (writer) => {
    if (writer?.memory.status.connection === 'closed' || !writer) return undefined
    const key = `note.${writes++}`
    writer.memory.set(key, `of life ${writer.life}.`)
    return key
  }

  async function start(device) {
    const { path, disk, skewMs } = device
    const now = () => time.now() + skewMs
    // An app gives a deleted user no token. It cannot tell an old device of a reopened space from a new one.
    const auth = device.fixed ?? (() => (life % 2 ? Promise.reject(new Error('No such user.')) : token()))
    const onError = ({ code }) => {
      device.isTold ||= code === 'deleted'
    }
    const options = { schema, space: USER, source: 'stated', url: 'ws://simulated', auth, now, onError }
    const platform = { now, after: time.after, random }
    device.memory = await time.until(
      openMemoryOn(platform, { ...options, WebSocket: path.WebSocket, storage: disk.storage() }),
    )
  }

  const actions = {
    async newDevice() {
      if (life % 2 || devices.filter(({ isTold }) => !isTold).length > 4) return
      const path = route({ time, random }, () => random.pick(nodes))
      path.isPartitioned = random.chance(0.3)
      const skewMs = random.pick([0, 0, -86_400_000, 86_400_000])
      const device = { life, path, skewMs, disk: memoryDisk(), fixed: random.chance(0.3) ? token() : undefined }
      devices.push(device)
      await start(device)
      await actions.write(device)
    },
    async write(device = random.pick(devices)) {
      const key = write(device)
      if (key && device.life === life) promised.push(key)
    },
    async writeAgain() {
      await actions.write()
    },
    async toggleNetwork() {
      const path = random.pick(devices)?.path
      if (path) path.isPartitioned = !path.isPartitioned
      path?.cut(random.chance(0.3))
    },
    async restart() {
      const device = random.pick(devices)
      if (!device) return
      await time.until(device.memory.close())
      if (!device.isTold) await start(device)
    },
    async openAgent() {
      const opening = hub().open({ schema, space: USER, source: 'stated' })
      if (life % 2) await expect(time.until(opening)).rejects.toMatchObject({ code: 'deleted' })
      else agents.push({ life, memory: await time.until(opening) })
    },
    async agentWrites() {
      write(random.pick(agents))
    },
    async handOff() {
      const memory = random.pick(devices)?.memory
      if (memory && memory.status.connection !== 'closed') handoffs.push(handoff(memory))
      if (handoffs.length)
        hub()
          .admit({ space: USER, token: token(), handoff: random.pick(handoffs), timeoutMs: 1 })
          .catch(() => {})
    },
    async backUp() {
      backups.push(memoryStore({ random }))
      await copyStore(store, backups.at(-1))
    },
    async restore() {
      if (backups.length) await copyStore(random.pick(backups), store)
    },
    async deleteOrReopen() {
      // Longer than a hello can take, within which a skewed device that never connected cannot be dated.
      await time.advance(4000)
      if (life % 2) expect(await hub().reopenSpace(USER)).toBe(true)
      else {
        write(random.pick(devices))
        write(random.pick(agents))
        await hub().deleteSpace(USER)
        promised = []
      }
      life++
      await time.advance(4000)
    },
  }

  async function checkStore() {
    const { updates } = await store.read(USER, 0)
    const lives = new Set(
      Buffer.concat(updates)
        .toString('latin1')
        .match(/of life \d+\./g),
    )
    lives.delete(`of life ${life}.`)
    expect([...lives]).toEqual([])
    if (life % 2) expect(await store.spaces()).toEqual([])
  }

  for (let step = 0; step < STEPS; step++) {
    await actions[random.pick(Object.keys(actions))]()
    await time.advance(random.pick([0, 20, 500]))
    await checkStore()
    for (const device of devices) expect(device.isTold && device.life === life).toBeFalsy()
  }

  if (life % 2) await actions.deleteOrReopen()
  for (const { path } of devices) path.isPartitioned = false
  await time.advance(120_000)
  await checkStore()
  for (const { life: own, memory, disk, isTold } of devices) {
    const entries = Object.fromEntries(memory.entries())
    if (own < life) expect([isTold, entries, disk.text()]).toEqual([true, {}, ''])
    else expect(entries).toMatchObject(Object.fromEntries(promised.map((key) => [key, `of life ${life}.`])))
    expect(Object.values(entries).filter((value) => value !== `of life ${life}.`)).toEqual([])
  }
  for (const agent of agents) if (agent.life < life) expect(agent.memory.entries()).toEqual([])
  await time.until(
    Promise.all([...devices.map(({ memory }) => memory.close()), ...nodes.map(({ hub }) => hub.close())]),
  )
  return { deletions: life / 2, cleared: devices.filter(({ isTold }) => isTold).length, kept: promised.length }
}

it('keeps each life apart, whatever is offline, late or restored', { timeout: 300_000 }, async () => {
  const totals = { deletions: 0, cleared: 0, kept: 0 }
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const counts = await run(seed).catch((error) => {
      error.message = `With SEED=${seed} SEEDS=1: ${error.message}`
      throw error
    })
    for (const name of Object.keys(totals)) totals[name] += counts[name]
  }
  for (const total of Object.values(totals)) expect(total).toBeGreaterThanOrEqual(Math.floor(SEEDS / 4))
})
