import { faultyGate, mortalClock, SPACE } from './cluster.js'
import { route } from './network.js'
import { onDemand } from './partial.js'
import { attend } from './presence.js'

/** Errors that the injected faults explain. Any other fails the seed. */
function isExplained({ hasAuth, hasPartial, servers, quota, prunes }, { code, message }) {
  if (code === 'limit_exceeded') return !!quota
  if (message.startsWith('A prune took the thread')) return prunes.length > 0
  // Only a restore can take an erasure from the server, and only under a limited grant do writes wait for its return.
  // It can also take history that a partial device has unloaded.
  if (code === 'missing_records') return (hasAuth || hasPartial) && servers.restores > 0
  return ['storage_failed', 'connection_failed', 'refused', 'erased'].includes(code)
}

/** One process on a device: a real client that can crash, and start again on the same disk. */
export function tab(world, { name, disk, actor, api, isNamed, isPartial }) {
  const { time, random } = world
  const now = () => time.now() + disk.systemSkewMs + disk.appSkewMs
  const self = {
    name,
    disk,
    actor,
    api,
    isPartial,
    now,
    suspendedUntil: 0,
    wake() {},
    start,
    crash() {},
    token,
    reinstate,
  }

  function token(lastsMs: number) {
    return `${actor} ${time.now() + lastsMs} ${time.now() < self.suspendedUntil ? 'suspended' : ''}`
  }

  function reinstate() {
    if (self.suspendedUntil) self.path.cut()
    self.suspendedUntil = 0
  }

  async function start() {
    let isAlive = true
    const clock = mortalClock(time, () => isAlive)
    const path = route(world, world.servers.pick)
    const memory = await api.openMemoryOn(
      { ...clock, now: () => time.now() + disk.systemSkewMs, random },
      {
        schema: api.schema,
        space: SPACE,
        source: actor === 'agent' ? 'inferred' : 'stated',
        url: 'ws://simulated',
        WebSocket: path.WebSocket,
        storage: disk.storage({
          gate: faultyGate(world, () => isAlive),
          hint: (call) => clock.after(random.int(50), call),
        }),
        auth: world.hasAuth ? () => token(5000 + random.int(60_000)) : undefined,
        actor: isNamed ? actor : undefined,
        now,
        ...(isPartial && onDemand(world)),
        onWake(wake) {
          self.wake = wake
          return () => {}
        },
        onError(error) {
          world.log(`  ${name} is told: ${error.code}`)
          world.wasThreadRefused ||= error.code === 'refused' && error.message.includes('threads')
          world.wasHistoryLost ||=
            error.code === 'missing_records' && /A restore of the server has lost .*history/.test(error.message)
          world.cutShort.push(...(/ took the thread "(\w)"/.exec(error.message)?.[1] ?? []))
          if (error.code === 'erased') disk.toldOfErasure = ++world.turn
          if (isAlive) world.check(isExplained(world, error), 'errors', `${name}: ${error.stack}`)
        },
      },
    )
    memory.subscribe(() => world.observe(name, { api, memory }))
    world.observe(name, { api, memory })
    Object.assign(self, { memory, path })
    if (world.hasPresence && !api.isRelease) attend(world, self)
    self.crash = () => {
      isAlive = false
      self.memory = undefined
      path.cut(random.chance(0.5))
      return api.linkOf(memory).close(true)
    }
  }
  return self
}
