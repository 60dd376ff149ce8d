import { FactweaveError } from 'factweave'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { faults, work } from './actions.js'
import { cluster } from './cluster.js'
import { tab } from './tab.js'
import { judge, observe } from './verdict.js'

const STEPS = 40
const ACTIONS = Object.entries({ ...work, ...faults }).flatMap(([name, [weight, act]]) =>
  Array.from({ length: weight }, () => ({ name, act })),
)

/** How a wait may end because of a fault. */
const INTERRUPTIONS = ['closed', 'storage_failed', 'refused', 'erased', 'connection_failed']

function authenticate({ token }) {
  const [actor, expiresAt] = token.split(' ')
  const rights = actor === 'agent' ? { maxSource: 'inferred', threads: true } : { erase: true }
  return { actor, spaces: ['*'], expiresAt: Number(expiresAt), ...rights }
}

function createWorld(seed: number) {
  const random = seeded(seed)
  let count = 0
  const world = {
    random,
    time: virtualTime(),
    hasAuth: random.chance(0.5),
    mayRestore: random.chance(0.4),
    failureRate: random.pick([0, 0.02, 0.1]),
    writes: [],
    turns: [],
    /** What broke, by the name of the property. */
    failures: new Map<string, string>(),
    unique: (kind: string) => `${kind}-${++count}-of-${seed}`,
    check(holds: unknown, property: string, detail: string) {
      if (!holds && !world.failures.has(property)) world.failures.set(property, detail)
    },
    observe: (name, memory) => observe(world, name, memory),
    background(task: () => Promise<unknown>) {
      task().catch((error) =>
        world.check(error instanceof FactweaveError && INTERRUPTIONS.includes(error.code), 'errors', error.stack),
      )
    },
  }
  world.servers = cluster(world, { size: 1 + random.int(2), auth: world.hasAuth && { authenticate } })
  const browser = memoryDisk()
  world.tabs = [
    { name: 'tab 1', disk: browser, actor: 'user' },
    { name: 'tab 2', disk: browser, actor: 'user' },
    { name: 'phone', disk: memoryDisk(), actor: 'user' },
    { name: 'agent', disk: memoryDisk(), actor: 'agent' },
  ].map((device) =>
    tab(world, {
      ...device,
      isNamed: device.actor === 'agent' || random.chance(0.5),
      skewMs: random.pick([0, 0, -90_000, 3_600_000, 10 * 365 * 86_400_000]),
    }),
  )
  return world
}

/** Runs the real client and server through one seed's work and faults. The same seed does the same again. */
export async function simulate(seed: number, log?: (line: string) => void) {
  const world = createWorld(seed)
  const { time, random, tabs } = world
  const start = time.now()
  const counts = new Map<string, number>()
  try {
    await time.until(Promise.all(tabs.map((one) => one.start())))
    for (let step = 0; step < STEPS; step++) {
      const { name, act } = random.pick(ACTIONS)
      const actor = random.pick(tabs)
      if (actor.memory) {
        log?.(`${String(time.now() - start).padStart(6)} ms  ${actor.name}: ${name}`)
        counts.set(name, (counts.get(name) ?? 0) + 1)
        await act(world, actor)
      }
      await time.advance(random.pick([0, 0, 5, 30, 200, 2000]))
    }
    world.failureRate = 0
    await judge(world)
  } catch (error) {
    world.check(false, 'errors', error.stack)
  }
  await time.until(Promise.all(tabs.map((one) => one.crash())))
  const { epoch, seq, text } = await world.servers.stored()
  return {
    failures: world.failures,
    counts,
    turns: world.turns,
    trace: `${epoch} ${seq} ${time.now()} ${text()}`,
  }
}
