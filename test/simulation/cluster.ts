import { Ledger, unseal } from '../../packages/core/index.js'
import { Hub, memoryStore } from '../../packages/server/index.js'
import { indexOf, withIndex } from '../../packages/server/store/store-index.js'

export const SPACE = 'u1'

/** Timers that stop when their process dies. */
export function mortalClock(time, isAlive: () => boolean) {
  return { now: time.now, after: (ms, call) => time.after(ms, () => isAlive() && call()) }
}

/** Makes a call late, and sometimes fail: before it takes effect, or after. A dead process's calls do nothing. */
export function faultyGate(world, isAlive: () => boolean) {
  const { time, random } = world
  return async (name: string, act: () => unknown) => {
    const failure = () => new Error(`Injected failure of ${name}`)
    await time.sleep(random.chance(0.05) ? random.int(800) : random.int(10))
    if (!isAlive() || random.chance(world.failureRate)) throw failure()
    const result = await act()
    await time.sleep(random.int(10))
    if (!isAlive() || random.chance(world.failureRate)) throw failure()
    return result
  }
}

/** Unloads the space whenever it can, as other spaces would that need the memory. */
function doze(node, time) {
  for (const room of node.hub.rooms.all()) if (!room.isBusy && !room.isPinned) room.doze()
  time.after(700, () => node.isUp && doze(node, time))
}

/** Real servers on one store, which can crash, and be restored from a backup. */
export function cluster(world, { size, auth, hasIndex, hasNoMemory }) {
  const { time, random } = world
  const store = memoryStore({ random, now: time.now })

  const limits = { idleMs: 2000, ...(world.quota && { spaceBytes: world.quota }) }

  function boot() {
    const node = { isUp: true, sockets: new Set(), hub: undefined, handle: store.reopen() }
    const isAlive = () => node.isUp
    const gate = faultyGate(world, isAlive)
    const { handle } = node
    const mayFail = (decided) => {
      if (random.chance(world.failureRate)) throw new Error('Injected failure of the commit')
      return decided
    }
    const faulty = {
      ...handle,
      read: (...args) => gate('read', () => handle.read(...args)),
      write: (space, afterSeq, decide) =>
        gate('write', () => handle.write(space, afterSeq, (log) => mayFail(decide(log)))),
      watch: (listener) => handle.watch((hint) => random.chance(world.failureRate) || listener(hint)),
      channel: {
        ...handle.channel,
        send: (message) => random.chance(world.failureRate) || handle.channel.send(message),
      },
    }
    const index = indexOf(handle)
    if (hasIndex)
      withIndex(faulty, {
        ...index,
        follow: (...args) => gate('read', () => index.follow(...args)),
        reader: (space) => ({
          find: (...args) => gate('find', () => index.reader(space).find(...args)),
          read: (ranges) => gate('read', () => index.reader(space).read(ranges, random.pick([1, 2000, 2 ** 20]))),
        }),
        write: (space, afterSeq, decide) =>
          gate('write', () => index.write(space, afterSeq, async (...args) => mayFail(await decide(...args)))),
      })
    node.hub = new Hub({ store: faulty, auth, clock: mortalClock(time, isAlive), random, limits })
    if (hasNoMemory) doze(node, time)
    return node
  }

  const nodes = Array.from({ length: size }, boot)
  let backup = []
  let read
  const servers = {
    restores: 0,
    pick: () => random.pick(nodes.filter(({ isUp }) => isUp)),
    crash({ downMs = random.int(4000), silently = random.chance(0.3) } = {}) {
      const node = servers.pick()
      if (!node) return
      node.isUp = false
      node.handle.close()
      for (const socket of node.sockets) socket.cut(silently)
      time.after(downMs, () => nodes.splice(nodes.indexOf(node), 1, boot()))
    },
    /** Restarts every server with no limit on a space. */
    async liftQuota() {
      limits.spaceBytes = undefined
      for (const _ of nodes) servers.crash({ downMs: 1, silently: false })
      await time.advance(10)
    },
    async backUp() {
      const { seq, updates } = await store.read(SPACE, 0)
      backup = seq ? [{ space: SPACE, seq, updates }] : []
    },
    async restore() {
      servers.restores++
      await store.restore(backup)
    },
    /** What is on the store's disk, read without any server. */
    async stored() {
      const { epoch, seq, updates } = await store.read(SPACE, 0)
      if (read?.epoch !== epoch) read = { epoch, seq: 0, ledger: new Ledger(() => {}) }
      if (seq > read.seq) read.ledger.merge(updates.slice(read.seq - seq).map(unseal))
      read.seq = seq
      return { ...read, text: () => Buffer.concat(updates).toString('latin1') }
    },
  }
  return servers
}
