import { act, follow, ledgerOf, THREADS, timesShown, write } from './acts.js'
import { today } from './builds.js'
import { SPACE } from './cluster.js'
import { callTool, compact, converse } from './conversation.js'
import { threadOn } from './partial.js'

function addItem(world, tab, options) {
  const mark = world.unique('item')
  const isForbidden = world.hasAuth && tab.actor === 'agent' && options?.source === 'stated'
  const add = () => tab.memory.add('items', mark, options)
  const item = write(world, tab, add, {
    mark,
    key: 'items',
    isForbidden,
    ...(options && !isForbidden && { isGuess: false }),
  })
  world.check(timesShown(tab, item), 'read-your-writes', `${tab.name} cannot read ${mark}`)
  return item
}

function setFact(world, tab, key: string) {
  const mark = world.unique('value')
  write(world, tab, () => tab.memory.set(key, mark), { mark, key, isReplaceable: true })
}

function erase(world, tab, target: string, how) {
  const isForbidden = world.hasAuth && tab.actor === 'agent'
  const isApartFrom = (other) => world.hasAuth && other.tab.actor !== tab.actor
  const erasure = act(world, tab, { target, isForbidden, isApartFrom })
  world.erasures.push(erasure)
  follow(world, tab, tab.api.erase(tab.memory, how).receipt, erasure)
}

function prune(world, tab) {
  if (!world.prunes.isOn || tab.actor === 'agent') return
  const before = tab.now() - 1000
  const pruning = act(world, tab, { held: new Set() })
  const { api, memory } = tab
  world.prunes.push(pruning)
  world.background(async () => {
    const policy = { claimsBefore: before, threadsBefore: before }
    const { receipt } = await api.prune(memory, policy, { timeoutMs: Number.POSITIVE_INFINITY })
    pruning.turn = ++world.turn
    if (receipt) pruning.held = new Set(world.writes.filter(({ id }) => id && ledgerOf({ api, memory }).has(id)))
  })
}

function partition({ time, random }, { path }, ms = random.int(random.pick([20_000, 90_000]))) {
  path.isPartitioned = true
  path.cut(random.chance(0.5))
  time.after(ms, () => {
    path.isPartitioned = false
  })
}

/** Writes again what was refused. Whatever its actor may never do is dismissed. */
export async function retryAll(world, tab) {
  const { api, memory } = tab
  for (const { id } of await api.refusedWrites(memory)) {
    const acts = [...world.writes, ...world.erasures].filter(({ tries }) => tries.some((one) => one.id === id))
    for (const one of acts) one.wasRefused = true
    if (tab.actor === 'agent' && acts[0]?.target) await api.dismissRefused(memory, id)
    else {
      // Another tab may have dealt with it meanwhile, or an erasure taken it.
      const receipt = await api
        .retryRefused(memory, id, tab.actor === 'agent' ? { source: 'inferred' } : {})
        .catch((error) => (['not_found', 'erased'].includes(error.code) ? undefined : Promise.reject(error)))
      if (receipt && acts.length) follow(world, { ...tab, memory }, receipt, ...acts)
    }
  }
}

/** Each is [weight, action]. An action gets the world and a tab that is running. */
export const work = {
  add: [4, (world, tab) => addItem(world, tab)],
  overreach: [2, (world, tab) => addItem(world, tab, { source: 'stated' })],
  set: [3, (world, tab) => setFact(world, tab, `fact.${world.random.int(3)}`)],
  confide: [3, (world, tab) => setFact(world, tab, `secret.${world.random.int(2)}`)],
  retract: [
    1,
    (world, tab) => {
      const key = `fact.${world.random.int(3)}`
      write(world, tab, () => tab.memory.retract(key), { key })
    },
  ],
  transfer: [
    3,
    (world, tab) => {
      const [amount, mark] = [1 + world.random.int(9), world.unique('transfer')]
      const commit = () =>
        tab.memory.commit((tx) => {
          tx.increment('debit', amount)
          tx.increment('credit', amount)
          tx.append('transfers', mark)
        })
      write(world, tab, commit, { mark, key: 'transfers', amount })
    },
  ],
  eraseKey: [
    2,
    (world, tab) => {
      const key = world.random.pick(['secret.0', 'secret.1', 'diary.0'])
      erase(world, tab, `key ${key}`, { key })
    },
  ],
  eraseMore: [
    2,
    async (world, tab) => {
      if (!world.erasesMore) return
      const thread = world.random.pick(THREADS)
      const message = world.random.pick((await threadOn(world, tab, thread))?.messages ?? [])?.id
      const roll = world.random()
      if (roll < 0.3) erase(world, tab, 'space', { space: SPACE })
      // The release cannot tell one thread's message from another's of the same id.
      else if (tab.api.isRelease) return
      else if (roll < 0.7 || !message) erase(world, tab, `thread ${thread}`, { thread })
      else erase(world, tab, `message ${thread}/${message}`, { thread, message })
    },
  ],
  /** One of the two is cut off, so the speaker has not seen the erasure. */
  speakAfterErasure: [
    1,
    async (world, tab) => {
      const other = world.random.pick(world.tabs)
      if (!other.memory) return
      partition(world, world.random.pick([tab, other]), 40_000)
      if (world.erasesMore) erase(world, other, 'space', { space: SPACE })
      else erase(world, other, 'key secret.0', { key: 'secret.0' })
      await world.time.advance(16_000)
      if (!tab.memory) return
      setFact(world, tab, 'secret.0')
      await converse(world, tab)
    },
  ],
  prune: [1, prune],
  resumeWhilePruned: [
    1,
    async (world, tab) => {
      const other = world.random.pick(world.tabs)
      partition(world, tab)
      await converse(world, tab)
      if (other.memory) prune(world, other)
    },
  ],
  retry: [2, (world, tab) => tab.api.isRelease || world.background(() => retryAll(world, tab))],
  gossip: [
    1,
    (world, tab) => {
      const other = world.random.pick(world.tabs)
      // A device that lacks history has no whole changes to give.
      if (ledgerOf(tab).elided) return
      if (!other.memory || (other.actor !== tab.actor && world.hasAuth)) return
      // What goes by hand from one device to another is untimed.
      for (const erasure of world.erasures)
        erasure.isUntimed ||= erasure.tries.some(({ id }) => ledgerOf(tab).has(id) && !ledgerOf(other).has(id))
      for (const write of world.writes) write.hasTravelled ||= !!write.id && ledgerOf(tab).has(write.id)
      other.memory.merge(tab.memory.changes())
    },
  ],
  handoff: [
    2,
    (world, tab) => {
      const item = addItem(world, tab)
      const token = tab.token(60_000)
      const request = { space: SPACE, handoff: tab.api.handoff(tab.memory), token }
      const { hub } = world.servers.pick() ?? {}
      const { restores } = world.servers
      if (!hub) return
      // A device that has never connected has not measured its clock.
      for (const erasure of world.erasures)
        erasure.isUntimed ||= erasure.tab.disk === tab.disk && !tab.memory.status.covered
      world.background(async () => {
        await hub.admit({ ...request, timeoutMs: Number.POSITIVE_INFINITY })
        const peer = await hub.open({ schema: today.schema, space: SPACE, timeoutMs: Number.POSITIVE_INFINITY })
        const isErased = world.erasures.some(({ id, target }) => target === 'space' && !item.knew.has(id))
        const isThere = peer.get('items').includes(item.mark) || isErased || restores !== world.servers.restores
        world.check(isThere, 'read-your-writes', `a handoff missed ${item.mark}`)
        await peer.close()
      })
    },
  ],
  converse: [6, converse],
  callTool: [2, callTool],
  compact: [1, compact],
}

export const faults = {
  drop: [2, (_, tab) => tab.path.cut()],
  blackHole: [1, (_, tab) => tab.path.cut(true)],
  wake: [1, (_, tab) => tab.wake()],
  partition: [2, partition],
  idle: [3, ({ time }) => time.advance(16_000)],
  crashTab: [
    2,
    (world, tab) => {
      tab.crash()
      world.time.after(world.random.int(3000), () => world.background(tab.start))
    },
  ],
  /** For a while, its tokens let it neither write to threads nor erase. */
  suspend: [
    1,
    (world, tab) => {
      if (tab.api.isRelease) return
      tab.suspendedUntil = world.time.now() + world.random.int(30_000)
      tab.path.cut()
    },
  ],
  crashServer: [1, (world) => world.servers.crash()],
  backUp: [1, (world) => world.servers.backUp()],
  restore: [1, (world) => world.mayRestore && world.servers.restore()],
}
