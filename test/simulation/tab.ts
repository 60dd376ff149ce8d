import { counter, defineSchema, fact, set } from 'factweave'
import { z } from 'zod'
import { linkOf } from '../../packages/client/device-link.js'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { faultyGate, mortalClock, SPACE } from './cluster.js'
import { route } from './network.js'

export const schema = defineSchema({
  'fact.*': fact(z.string()),
  'secret.*': fact(z.string()),
  items: set(z.string()),
  debit: counter(),
  credit: counter(),
})

/** Errors that the injected faults explain. Any other fails the seed. */
function isExplained({ hasAuth, servers }, actor: string, { code }) {
  // Only a restore can take an erasure from the server, and only the agent's writes wait for its return.
  if (code === 'missing_records') return hasAuth && servers.restores > 0 && actor === 'agent'
  return ['storage_failed', 'connection_failed', 'refused', 'erased'].includes(code)
}

/** One process on a device: a real client that can crash, and start again on the same disk. */
export function tab(world, { name, disk, actor, isNamed, skewMs }) {
  const { time, random } = world
  const self = { name, disk, actor, memory: undefined, path: undefined, wake() {}, start, crash() {} }

  async function start() {
    let isAlive = true
    const clock = mortalClock(time, () => isAlive)
    const path = route(world, world.servers.pick)
    const memory = await openMemoryOn(
      { ...clock, random },
      {
        schema,
        space: SPACE,
        source: actor === 'agent' ? 'inferred' : 'stated',
        url: 'ws://simulated',
        WebSocket: path.WebSocket,
        storage: disk.storage({
          gate: faultyGate(world, () => isAlive),
          hint: (call) => clock.after(random.int(50), call),
        }),
        auth: world.hasAuth ? () => `${actor} ${time.now() + 5000 + random.int(60_000)}` : undefined,
        actor: isNamed ? actor : undefined,
        now: () => time.now() + skewMs,
        onWake(wake) {
          self.wake = wake
          return () => {}
        },
        onError: (error) =>
          isAlive && world.check(isExplained(world, actor, error), 'errors', `${name}: ${error.stack}`),
      },
    )
    memory.subscribe(() => world.observe(name, memory))
    world.observe(name, memory)
    Object.assign(self, { memory, path })
    self.crash = () => {
      isAlive = false
      self.memory = undefined
      path.cut(random.chance(0.5))
      return linkOf(memory).close(true)
    }
  }
  return self
}
