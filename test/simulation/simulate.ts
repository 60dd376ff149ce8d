import { baselineSpacing } from '../../packages/server/admission/baselines.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { faults, work } from './actions.js'
import { released, today, upgraded } from './builds.js'
import { cluster } from './cluster.js'
import { beLive } from './live.js'
import { beSeen } from './presence.js'
import { tab } from './tab.js'
import { judge, mayStayApart, observe } from './verdict.js'

const STEPS = 40
const YEAR_MS = 365 * 86_400_000
const ACTIONS = Object.entries({ ...work, ...faults }).flatMap(([name, [weight, act]]) =>
  Array.from({ length: weight }, () => ({ name, act })),
)

/** How a wait may end because of a fault. */
const INTERRUPTIONS = ['closed', 'storage_failed', 'refused', 'erased', 'connection_failed', 'limit_exceeded']

function authenticate({ token }) {
  const [actor, expiresAt, isSuspended] = token.split(' ')
  const rights = actor === 'agent' ? { maxSource: 'inferred', threads: true } : { erase: true }
  if (isSuspended) Object.assign(rights, { threads: false, erase: false })
  return { actor, spaces: ['*'], expiresAt: Number(expiresAt), ...rights }
}

function createWorld(seed: number, log?: (line: string) => void) {
  const random = seeded(seed)
  const time = virtualTime()
  const start = time.now()
  let count = 0
  const world = {
    random,
    time,
    log: (line: string) => log?.(`${String(time.now() - start).padStart(6)} ms  ${line}`),
    hasAuth: random.chance(0.5),
    mayRestore: random.chance(0.4),
    failureRate: random.pick([0, 0.02, 0.1]),
    hasRelease: random.chance(0.3),
    hasUpgrade: seed % 3 === 0,
    hasIndex: seed % 5 > 0,
    hasPartial: seed % 5 < 2,
    hasPresence: seed % 4 === 3,
    live: seed % 4 === 1 && { replies: [], stops: [], erased: [], ends: new Set<string>() },
    erasesMore: random.chance(0.7),
    quota: random.chance(0.2) ? 2000 + random.int(20_000) : undefined,
    /** Counts acts, to order those of one instant. */
    turn: 0,
    writes: [],
    erasures: [],
    prunes: Object.assign([], { isOn: random.chance(0.5) }),
    /** The threads of which a device has said that it could not save all from a prune. */
    cutShort: [],
    turns: [],
    summaries: 0,
    /** What broke, by the name of the property. */
    failures: new Map<string, string>(),
    unique: (kind: string) => `${kind}-${++count}-of-${seed}`,
    check(holds: unknown, property: string, detail: string) {
      if (!holds && !world.failures.has(property)) world.failures.set(property, detail)
    },
    observe: (name, device) => observe(world, name, device),
    background(task: () => Promise<unknown>) {
      task().catch(({ name, code, stack }) => {
        // After a restore, a writer that names no actor has to wait before a limited grant may claim it.
        const isOutOfReach =
          world.hasPartial && (code === 'not_loaded' || (code === 'missing_records' && world.servers.restores))
        const isExpected = INTERRUPTIONS.includes(code) || isOutOfReach || (code === 'forbidden' && mayStayApart(world))
        world.check(name === 'FactweaveError' && isExpected, 'errors', stack)
      })
    },
  }
  world.servers = cluster(world, {
    size: 1 + random.int(2),
    auth: world.hasAuth && { authenticate },
    hasIndex: world.hasIndex,
    hasNoMemory: seed % 3 === 0,
  })
  const skew = () => random.pick([0, 0, 0, 0, -90_000, 3_600_000, 10 * YEAR_MS, -25 * YEAR_MS])
  const machine = () => Object.assign(memoryDisk(), { systemSkewMs: skew(), appSkewMs: skew() % YEAR_MS })
  const browser = machine()
  world.tabs = [
    { name: 'tab 1', disk: browser, actor: 'user' },
    { name: 'tab 2', disk: browser, actor: 'user', isPartial: world.hasPartial && seed % 2 === 0 },
    { name: 'phone', disk: machine(), actor: 'user', isPartial: world.hasPartial },
    { name: 'agent', disk: machine(), actor: 'agent', isPartial: world.hasPartial && seed % 3 === 0 },
    ...(world.hasRelease ? [{ name: 'old phone', disk: machine(), actor: 'user', api: released }] : []),
  ].map((device, index) => {
    const api = world.hasUpgrade && index % 2 === 0 ? upgraded : today
    return tab(world, { api, isNamed: device.actor === 'agent' || random.chance(0.5), ...device })
  })
  return world
}

/** Runs the real client and server through one seed's work and faults. The same seed does the same again. */
export async function simulate(seed: number, log?: (line: string) => void) {
  const world = createWorld(seed, log)
  const { time, random, tabs } = world
  const counts = new Map<string, number>()
  const spacing = { ...baselineSpacing }
  // So few writers would never get a baseline.
  if (seed % 3 === 0) Object.assign(baselineSpacing, { first: 2, later: 2 })
  try {
    await time.until(Promise.all(tabs.map((one) => one.start())))
    for (let step = 0; step < STEPS; step++) {
      const { name, act } = random.pick(ACTIONS)
      const actor = random.pick(tabs)
      if (actor.memory) {
        world.log(`${actor.name}: ${name}`)
        counts.set(name, (counts.get(name) ?? 0) + 1)
        await act(world, actor)
        if (world.hasPresence && random.chance(0.3)) beSeen(world, actor)
        if (world.live && random.chance(0.5)) await beLive(world, actor)
      }
      await time.advance(random.pick([0, 0, 5, 30, 200, 2000]))
    }
    world.failureRate = 0
    await judge(world)
  } catch (error) {
    world.check(false, 'errors', error.stack)
  }
  await time.until(Promise.all(tabs.map((one) => one.crash())))
  Object.assign(baselineSpacing, spacing)
  const { epoch, seq, text } = await world.servers.stored()
  return {
    world,
    failures: world.failures,
    counts,
    turns: world.turns,
    trace: `${epoch} ${seq} ${time.now()} ${text()}`,
  }
}
