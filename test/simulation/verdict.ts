import { refusedWrites } from 'factweave'
import { render } from 'factweave/prompt'
import { replicaOf } from '../../packages/core/index.js'
import { holds } from './actions.js'

/** What must be true of every replica at every moment. */
export function observe(world, name: string, memory) {
  world.check(memory.get('debit') === memory.get('credit'), 'whole commits', `${name} shows half a transfer`)
  const shown = [memory.get('secret.0'), memory.get('secret.1')]
  for (const { id, victims } of world.writes) {
    const risen = victims?.find((secret) => shown.includes(secret))
    world.check(!risen || !holds(memory, id), 'no resurrection', `${name} shows ${risen} after its erasure`)
  }
}

async function syncAll({ time, tabs }) {
  for (let round = 0; round < 2; round++) await time.until(Promise.all(tabs.map(({ memory }) => memory.sync())))
  await time.advance(3000)
}

/** With the faults over, lets everything settle, and checks the end state. Every tab then reloads, and it is checked again. */
export async function judge(world) {
  const { time, tabs } = world
  // Long enough for every crashed process to be back.
  await time.advance(5000)
  await syncAll(world).catch((error) => world.check(false, 'convergence', `sync() did not succeed: ${error.message}`))
  await checkEnd(world)
  for (const tab of tabs) await time.until(tab.crash())
  for (const tab of tabs) await time.until(tab.start())
  await checkEnd(world)
}

async function checkEnd(world) {
  const { time, tabs, check, writes } = world
  const stored = await world.servers.stored()
  const [first] = tabs
  const everyByte = stored.text() + tabs.map(({ disk }) => disk.text()).join()

  for (const { id, tab, item, isForbidden, isSaved, syncedIn, victims } of writes) {
    if (!isSaved && syncedIn !== stored.epoch) continue
    check(stored.ledger.has(id), 'no acknowledged loss', `the server lacks ${id}`)
    if (item)
      check(first.memory.get('items').includes(item) === !isForbidden, 'no acknowledged loss', `${item} is wrong`)
    for (const secret of victims ?? []) check(!everyByte.includes(secret), 'no resurrection', `${secret} is on a disk`)
    if (!isForbidden || !item) continue
    const kept = await time.until(refusedWrites(tab.memory))
    check(
      kept.some((write) => write.claims[0]?.value === item),
      'refusal',
      `${tab.name} has no copy of ${item}`,
    )
  }
  const total = writes.reduce((sum, { id, amount = 0 }) => sum + (stored.ledger.has(id) ? amount : 0), 0)
  check(first.memory.get('debit') === total, 'whole commits', 'a transfer does not count exactly once')

  const recordsOf = (ledger) =>
    ledger.store
      .allRecords()
      .filter(({ id }) => stored.ledger.has(id))
      .map(({ id }) => id)
      .sort()
      .join()
  for (const { name, memory } of tabs) {
    const { ledger } = replicaOf(memory)
    check(recordsOf(ledger) === recordsOf(stored.ledger), 'convergence', `${name} and the server hold other records`)
    check(memory.status.unsaved === 0, 'convergence', `${name} has unsaved commits`)
    // Only its own actor may bring back what a restore lost, and that actor's device may have lost it too.
    if (world.hasAuth && world.servers.restores) continue
    check(stored.ledger.holds(ledger.vector()) && !memory.status.unsent, 'convergence', `${name} has unsent commits`)
    check(render(memory.pin()).text === render(first.memory.pin()).text, 'convergence', `${name} renders other bytes`)
  }
}
