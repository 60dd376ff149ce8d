// The record of what people did, which the reference model judges, and of what each receipt then said.
import { positionOf } from '../../packages/core/index.js'

export const ledgerOf = ({ api, memory }) => api.replicaOf(memory).ledger

export const THREADS = ['a', 'b']

/** How many times a device shows the write. */
export function timesShown({ api, memory }, { mark, key, thread, weight }): number {
  if (weight) return Math.floor(memory.get(key) / weight) % 8
  const shown = thread
    ? api.openThread(memory, thread).messages.map(({ content }) => JSON.stringify(content))
    : [memory.get(key)].flat().map((value) => JSON.stringify(value))
  const times = shown.filter((text) => text?.includes(mark)).length
  if (times || !/^(fact|secret)/.test(key)) return times
  return Number(api.history(memory, key).some(({ value }) => value === mark))
}

export function act(world, tab, details) {
  const ledger = ledgerOf(tab)
  const markers = tab.api.isRelease ? (ledger.index.topics('erase').get('') ?? []) : ledger.records('erase')
  return {
    tab,
    memory: tab.memory,
    turn: ++world.turn,
    at: world.time.now(),
    knew: new Set(markers.map(({ id }) => id)),
    isFromRelease: tab.api.isRelease,
    tries: [],
    ...details,
  }
}

/** Follows a receipt, and checks each promise that it makes at the moment it makes it. */
export function follow(world, tab, receipt, ...acts) {
  const { id } = receipt
  const { memory } = tab
  const attempt = { id, tab, memory }
  for (const one of acts) {
    one.id ??= id
    one.tries.push(attempt)
  }
  world.log(
    `  ${id}: ${acts.map(({ mark, target, thread, key }) => [mark ?? target, thread ?? key].join(' ')).join(', ')}`,
  )
  const noteFailure = (error) => {
    world.log(`  ${id} fails: ${error.code}`)
    attempt.failure ??= error.code
    throw error
  }
  world.background(async () => {
    await receipt.saved().catch(noteFailure)
    attempt.isSaved = true
  })
  world.background(async () => {
    const point = await receipt.synced().catch(noteFailure)
    world.log(`  ${id} is synced`)
    attempt.syncedIn = point.epoch
    attempt.syncedAt = world.time.now()
    for (const one of acts) {
      one.safeFrom ??= ++world.turn
      if (one.mark && tab.memory === memory && !tab.api.isRelease) checkSuccess(world, tab, one)
    }
    // What is erased before it is sent leaves nothing to refuse, unless its own memory's erasure is refused.
    const [{ isForbidden, turn, id: first }] = acts
    const mayWithdraw = (erasure) =>
      erasure.turn > turn && (!erasure.isForbidden || erasure.memory !== memory || tab.api.isRelease)
    const isWithdrawn = world.erasures.some(mayWithdraw)
    await checkStored(world, attempt, point, isForbidden && first === id && !isWithdrawn)
  })
}

function checkSuccess(world, tab, write) {
  const isLater = ({ turn }) => turn > (write.answers ?? write).turn
  // A retry brings what an erasure has left of its commit.
  const wasTold = write.tries.some(({ failure }) => failure === 'erased') || tab.disk.toldOfErasure > write.turn
  const isExplained = wasTold || world.erasures.some(isLater) || world.prunes.some(isLater)
  // A message from another branch is held back while a tool call is open, so the ledger is asked.
  const isThere = write.thread
    ? ledgerOf(tab).find(write.id) || ledgerOf(tab).isElided(positionOf(write.id))
    : timesShown(tab, write)
  if (isExplained || isThere) return
  // The server's copy of it may be on its way.
  world.background(async () => {
    const { ledger } = await world.servers.stored()
    const isCopied = ledger.find(write.id)?.fields.was
    world.check(isCopied, 'true receipts', `${write.mark} is called synced, and is gone`)
  })
}

async function checkStored(world, { id }, { seq, epoch }, isForbidden) {
  world.check(!isForbidden || world.servers.restores, 'refusal', `${id} was forbidden, yet is called synced`)
  const stored = await world.servers.stored()
  if (stored.epoch !== epoch) return
  // A write that is stuck behind history which a restore has lost is sent as a copy.
  const isStuck = world.hasPartial && world.servers.restores && !stored.ledger.has(id)
  const [carrier = id] = isStuck ? stored.ledger.reissues.ofCommit(id) : []
  world.check(stored.ledger.has(carrier) && stored.seq >= seq, 'no acknowledged loss', `${id} is not stored`)
  const { api, memory, name } = world.random.pick(world.tabs)
  if (!memory || world.random.chance(0.5)) return
  const point = await memory.sync()
  if (point.epoch !== epoch) return
  const isHeld = ledgerOf({ api, memory }).has(carrier) && point.seq >= seq
  world.check(isHeld, 'read-your-writes', `${name} synced without ${id}`)
}

/** Notes writes, makes them in one commit with `commit`, and follows its receipt. */
export function write(world, tab, commit, ...details) {
  const writes = details.map((one) => act(world, tab, { isGuess: tab.actor === 'agent' && !one.thread, ...one }))
  const receipt = commit()
  world.writes.push(...writes)
  follow(world, tab, receipt, ...writes)
  return writes[0]
}
