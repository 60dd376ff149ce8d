import { handoff } from 'factweave'
import { replicaOf } from '../../packages/core/index.js'
import { SPACE } from './cluster.js'
import { converse } from './conversation.js'
import { schema } from './tab.js'

export const holds = (memory, id: string) => replicaOf(memory).ledger.has(id)

/** Follows a receipt, and checks each promise that it makes at the moment it makes it. */
function track(world, tab, receipt, details = {}) {
  const write = { id: receipt.id, tab, ...details }
  world.writes.push(write)
  world.background(async () => {
    await receipt.saved()
    write.isSaved = true
  })
  world.background(async () => {
    const { seq, epoch } = await receipt.synced()
    world.check(
      !write.isForbidden || world.servers.restores,
      'refusal',
      `${write.id} was forbidden, yet is called synced`,
    )
    const stored = await world.servers.stored()
    write.syncedIn = epoch
    if (stored.epoch !== epoch) return
    world.check(stored.ledger.has(write.id) && stored.seq >= seq, 'no acknowledged loss', `${write.id} is not stored`)
    const { memory, name } = world.random.pick(world.tabs)
    if (!memory || world.random.chance(0.5)) return
    const point = await memory.sync()
    if (point.epoch !== epoch) return
    world.check(holds(memory, write.id) && point.seq >= seq, 'read-your-writes', `${name} synced without ${write.id}`)
  })
  return write
}

function addItem(world, tab, options) {
  const item = world.unique('item')
  const isForbidden = world.hasAuth && tab.actor === 'agent' && options?.source === 'stated'
  const write = track(world, tab, tab.memory.add('items', item, options), { item, isForbidden })
  world.check(tab.memory.get('items').includes(item), 'read-your-writes', `${tab.name} cannot read ${item}`)
  return write
}

/** Each is [weight, action]. An action gets the world and a tab that is running. */
export const work = {
  add: [5, (world, tab) => addItem(world, tab)],
  overreach: [2, (world, tab) => addItem(world, tab, { source: 'stated' })],
  set: [4, (world, tab) => track(world, tab, tab.memory.set(`fact.${world.random.int(3)}`, world.unique('value')))],
  retract: [1, (world, tab) => track(world, tab, tab.memory.retract(`fact.${world.random.int(3)}`))],
  transfer: [
    3,
    (world, tab) => {
      const amount = 1 + world.random.int(9)
      const receipt = tab.memory.commit((tx) => {
        tx.increment('debit', amount)
        tx.increment('credit', amount)
      })
      track(world, tab, receipt, { amount })
    },
  ],
  confide: [
    3,
    (world, tab) => {
      const [key, secret] = [`secret.${world.random.int(2)}`, world.unique('secret')]
      track(world, tab, tab.memory.set(key, secret), { key, secret })
    },
  ],
  erase: [
    2,
    (world, tab) => {
      const key = `secret.${world.random.int(2)}`
      const victims = world.writes.filter((write) => write.key === key).map(({ secret }) => secret)
      const isForbidden = world.hasAuth && tab.actor === 'agent'
      track(world, tab, tab.memory.erase(key), { isErasure: true, isForbidden, victims: isForbidden ? [] : victims })
    },
  ],
  gossip: [
    1,
    (world, tab) => {
      const other = world.random.pick(world.tabs)
      if (other.memory && (other.actor === tab.actor || !world.hasAuth)) other.memory.merge(tab.memory.changes())
    },
  ],
  handoff: [
    2,
    (world, tab) => {
      const { item } = addItem(world, tab)
      const request = { space: SPACE, handoff: handoff(tab.memory), token: `${tab.actor} ${world.time.now() + 60_000}` }
      const { hub } = world.servers.pick() ?? {}
      const { restores } = world.servers
      if (!hub) return
      world.background(async () => {
        await hub.admit({ ...request, timeoutMs: Number.POSITIVE_INFINITY })
        const peer = await hub.open({ schema, space: SPACE, timeoutMs: Number.POSITIVE_INFINITY })
        const isThere = peer.get('items').includes(item) || restores !== world.servers.restores
        world.check(isThere, 'read-your-writes', `a handoff missed ${item}`)
        await peer.close()
      })
    },
  ],
  converse: [4, converse],
}

export const faults = {
  drop: [2, (_, tab) => tab.path.cut()],
  blackHole: [1, (_, tab) => tab.path.cut(true)],
  wake: [1, (_, tab) => tab.wake()],
  partition: [
    2,
    ({ time, random }, { path }) => {
      path.isPartitioned = true
      path.cut(random.chance(0.5))
      time.after(random.int(20_000), () => {
        path.isPartitioned = false
      })
    },
  ],
  crashTab: [
    2,
    (world, tab) => {
      tab.crash()
      world.time.after(world.random.int(3000), () => world.background(tab.start))
    },
  ],
  crashServer: [1, (world) => world.servers.crash()],
  backUp: [1, (world) => world.servers.backUp()],
  restore: [1, (world) => world.mayRestore && world.servers.restore()],
}
