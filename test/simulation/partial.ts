// Devices that take history on demand, often with a budget so small that they keep unloading it.
import { ledgerOf, THREADS } from './acts.js'

const FOREVER = { timeoutMs: Number.POSITIVE_INFINITY }

export const onDemand = ({ random }) => ({
  history: 'on-demand',
  historyCache: { threads: random.int(3), bytes: random.pick([0, 2000, 6000, 1e6]) },
})

/** Undefined where the work needs history that is out of reach, or that a restore has lost. */
export function ifInReach(world, work: Promise<unknown>) {
  if (!world.hasPartial) return work
  return world.time.until(work).catch((error) => {
    if (error.code !== 'not_loaded' && !(error.code === 'missing_records' && world.servers.restores)) throw error
    world.log(`  ${error.code}`)
  })
}

export async function threadOn(world, { api, memory, isPartial }, id = world.random.pick(THREADS)) {
  return isPartial ? ifInReach(world, api.loadThread(memory, id, FOREVER)) : api.openThread(memory, id)
}

async function syncAndLoad(world, tab, id: string) {
  await world.time.until(tab.memory.sync())
  return threadOn(world, tab, id)
}

/** The whole of each thread, as a user who scrolls to its top would see it. */
export async function saidOn(world, tab): Promise<string> {
  const said = []
  for (const id of THREADS) {
    // Its socket may be down just then.
    const thread = (await threadOn(world, tab, id)) ?? (await syncAndLoad(world, tab, id))
    while (thread?.hasEarlier) await world.time.until(thread.loadEarlier({ count: 3, ...FOREVER }))
    said.push(thread?.messages)
  }
  return JSON.stringify(said)
}

/** A turn that a partial device prepares is, to the byte, the one that a whole device then repeats. */
export async function checkSameRequest(world, partial, whole) {
  const { time } = world
  const requestOn = async (tab, thread) => {
    const { system, messages } = await time.until(thread.prepare({ instructions: 'Be brief.', ...FOREVER }))
    await time.until(tab.memory.sync())
    return JSON.stringify([system, messages])
  }
  const thread = await threadOn(world, partial)
  thread.append({ role: 'user', content: 'One last thing.' })
  const first = await requestOn(partial, thread)
  await time.until(whole.memory.sync())
  const second = await requestOn(whole, await threadOn(world, whole, thread.id))
  world.check(first === second, 'same request', `${whole.name} does not repeat ${partial.name}'s request`)
  world.check(!ledgerOf(whole).elided, 'convergence', `${whole.name} lacks history`)
}
