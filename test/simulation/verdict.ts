import { idOf } from '../../packages/core/index.js'
import {
  fateOf,
  isUndatedByPrune,
  isUnseenBy,
  mayBePruned,
  mayLeaveHistory,
  misplacedIn,
} from '../model/reference-fates.js'
import { retryAll } from './actions.js'
import { ledgerOf, THREADS, timesShown } from './acts.js'
import { checkLive, finishLive } from './live.js'
import { checkSameRequest, saidOn } from './partial.js'
import { checkPresence } from './presence.js'

/** What must be true of every replica at every moment. */
export function observe(world, name: string, device) {
  const { memory } = device
  world.check(memory.get('debit') === memory.get('credit'), 'whole commits', `${name} shows half a transfer`)
  for (const key of ['secret.0', 'secret.1']) {
    const shown = world.writes.find(({ mark }) => mark && mark === memory.get(key))
    const isAfter = ({ turn, target }) => turn > shown.turn && ['space', `key ${key}`].includes(target)
    const isHeld = ({ tries }) => tries.some(({ id }) => ledgerOf(device).store.get(id))
    const hasRisen = shown && world.erasures.filter(isAfter).some(isHeld)
    world.check(!hasRisen, 'no resurrection', `${name} shows ${shown?.mark} after its erasure`)
  }
}

async function syncAll({ time, tabs }) {
  for (let round = 0; round < 3; round++) await time.until(Promise.all(tabs.map(({ memory }) => memory.sync())))
  await time.advance(3000)
}

/** With the faults over, lets everything settle, and checks the end state. Every tab then reloads, and it is checked again. */
export async function judge(world) {
  const { time, tabs, check } = world
  // Long enough for every crashed process to be back, and every slow reply to be given.
  await time.advance(5000)
  for (const tab of tabs) tab.reinstate()
  if (world.quota) await checkFullSpace(world)
  try {
    await syncAll(world)
    for (const tab of tabs) if (!tab.api.isRelease) await time.until(retryAll(world, tab))
    await syncAll(world)
    if (world.live && !mayStayApart(world)) await finishLive(world).then(() => syncAll(world))
  } catch (error) {
    check(false, 'convergence', `sync() did not succeed: ${error.stack}`)
  }
  await checkEnd(world)
  if (world.live) await checkLive(world, mayStayApart(world))
  if (world.hasPresence) await checkPresence(world)
  const { seq } = await world.servers.stored()
  for (const tab of tabs) await time.until(tab.crash())
  for (const tab of tabs) await time.until(tab.start())
  // The second tab may have unloaded history from the disk that they share.
  if (ledgerOf(tabs[0]).elided) await time.until(tabs[0].memory.sync())
  // A write that was stuck behind lost history goes out at the next start, if another device has since filled the gap.
  if (world.wasHistoryLost && (await world.servers.stored()).seq > seq) await syncAll(world)
  await checkEnd(world)
  if (world.hasPartial && !mayStayApart(world)) await checkSameRequest(world, tabs[2], tabs[0])
}

/** Whatever else a full space holds up, an erasure gets through. */
async function checkFullSpace(world) {
  // Longer than any partition, and the back-off after it.
  await world.time.advance(120_000)
  const { ledger } = await world.servers.stored()
  for (const { id, tries, isForbidden, isFromRelease } of mayStayApart(world) ? [] : world.erasures) {
    const isDue = tries[0].isSaved && !isForbidden && !isFromRelease
    world.check(!isDue || ledger.has(id), 'room', `the erasure ${id} did not get into the full space`)
  }
  await world.servers.liftQuota()
}

async function checkEnd(world) {
  const stored = await world.servers.stored()
  await checkConvergence(world, stored)
  checkFates(world, stored)
}

/** Only its own actor may bring back what a restore lost, and that actor's device may have lost or unloaded it too. */
export const mayStayApart = ({ hasAuth, hasPartial, servers }) => (hasAuth || hasPartial) && servers.restores > 0

async function checkConvergence(world, stored) {
  const { tabs, check } = world
  const [first] = tabs
  const isVouchedFor = (writer: number) =>
    !mayStayApart(world) || !world.wasThreadRefused || stored.ledger.get(idOf(writer, 0))?.value.actor
  // A device keeps to a refusal that a restore has lost, though the server may since have let the write in.
  const isDisputed = (commit: string) =>
    !stored.ledger.refusalOf(commit) && tabs.some((tab) => ledgerOf(tab).refusalOf(commit))
  /** What a partial device has as elided counts as held, and must be alive on the server. */
  const elidedOn = ({ isPartial, ...tab }) =>
    (isPartial ? ledgerOf(tab).elidedIn() : []).flatMap(([writer, clock, length]) =>
      Array.from({ length }, (_, index) => idOf(writer, clock + index)).map(
        (id) => stored.ledger.get(id) ?? { id, writer },
      ),
    )
  const recordsOf = (ledger, elided = []) =>
    [...ledger.store.allRecords(), ...elided]
      .filter(({ id, writer, commit }) => stored.ledger.has(id) && isVouchedFor(writer) && !isDisputed(commit))
      .map(({ id }) => id)
  const factsOf = ({ api, memory }) => api.render(memory.pin()).text
  for (const tab of tabs) {
    const { name, memory } = tab
    const ledger = ledgerOf(tab)
    const [ours, theirs] = [recordsOf(ledger, elidedOn(tab)), recordsOf(stored.ledger)]
    const [extra, lacking] = [ours.filter((id) => !theirs.includes(id)), theirs.filter((id) => !ours.includes(id))]
    check(
      !extra.length && !lacking.length,
      'convergence',
      `Beside the server, ${name} has [${extra}] and lacks [${lacking}]`,
    )
    check(memory.status.unsaved === 0, 'convergence', `${name} has unsaved commits`)
    if (mayStayApart(world)) continue
    check(stored.ledger.holds(ledger.vector()) && !memory.status.unsent, 'convergence', `${name} has unsent commits`)
    check(factsOf(tab) === factsOf(first), 'convergence', `${name} renders other bytes`)
    const isSame = tab.api.isRelease || (await saidOn(world, tab)) === (await saidOn(world, first))
    check(isSame, 'convergence', `${name} shows another conversation`)
  }
}

function erasuresAtEnd(world, stored) {
  const markers = stored.ledger.records('erase')
  return world.erasures.map((erasure) => {
    const stands = markers.find(({ id, fields }) => [id, fields.was?.[0]].includes(erasure.id))?.id
    // The release measures no clock, so its erasure is timed by its arrival. So is one that it brings after a restore.
    const arrival = erasure.tries[0].syncedAt ?? Number.POSITIVE_INFINITY
    const isUntimed = erasure.isUntimed || (world.hasRelease && world.servers.restores > 0)
    const knownBy = isUntimed ? Number.POSITIVE_INFINITY : erasure.isFromRelease ? arrival : erasure.at
    const isHeardRefused = erasure.tries[0].failure === 'refused' && !erasure.isFromRelease && !world.servers.restores
    return { ...erasure, stands, knownBy, isHeardRefused }
  })
}

function checkFates(world, stored) {
  const { tabs, check, writes, prunes } = world
  const [first] = tabs
  const everyByte = stored.text() + tabs.map(({ disk }) => disk.text()).join()
  const isAcknowledged = ({ isSaved, syncedIn }) => isSaved || syncedIn === stored.epoch
  // Its device had unloaded it when a restore lost it, and has said so.
  const isLostToRestore = ({ id, tab }) =>
    world.wasHistoryLost && tabs.some(({ disk, isPartial }) => isPartial && disk === tab.disk) && !stored.ledger.has(id)
  for (const { tries } of [...writes, ...world.erasures])
    for (const { id } of tries.filter((one) => isAcknowledged(one) && !isLostToRestore(one)))
      check(stored.ledger.has(id), 'no acknowledged loss', `the server lacks ${id}`)

  const erasures = erasuresAtEnd(world, stored)
  for (const { id, tries, stands, isForbidden } of erasures)
    check(
      stands || isForbidden || !tries.some(isAcknowledged),
      'no acknowledged loss',
      `the erasure ${id} is not in force`,
    )
  const ofWholeSpace = erasures.filter(({ target }) => target === 'space')
  const fateAtEnd = (write) => fateOf(world.servers.restores ? { ...write, safeFrom: undefined } : write, erasures)
  const shown = writes.filter((write) => (write.mark || write.weight) && timesShown(first, write))
  // A limited grant's copies of a pruned thread are refused, and its own erasure can take them before their retry.
  const keepers = shown
    .filter(({ tab }) => !erasures.some((one) => one.isForbidden && one.tab.disk === tab.disk))
    // Or another prune can take the rest of the thread before that.
    .filter(({ id }) => !(id && stored.ledger.find(id)?.fields.wasIn?.some((one) => stored.ledger.refusalOf(one))))
    // An erasure that it had not seen may take the earlier messages from it, before the prune takes their copies.
    .filter((write) => !erasures.some((one) => one.stands && isUnseenBy(write)(one)))
  for (const write of writes.filter(({ mark, weight }) => mark || weight)) {
    const { mark = `the call of ${write.weight} laps`, tries, tab, times = 1 } = write
    const fate = fateAtEnd(write)
    const count = timesShown(first, write)
    check(count <= times, 'once', `${mark} shows ${count} times`)
    // The release names a message by its id alone, so its copies of one are reached only if the eraser holds them.
    const mayLinger = world.hasRelease && write.thread && fateOf(write, ofWholeSpace) !== 'goes'
    if (fate === 'goes')
      check(!count && (mayLinger || !everyByte.includes(mark)), 'no resurrection', `${mark} is still there`)
    if (fate === 'is told')
      check(!count, 'no resurrection', `the guess ${mark} outlived an erasure that it had not seen`)
    if (count === times || fate === 'goes' || fate === 'may go' || !tries.some(isAcknowledged)) continue
    const mustKeep = world.cutShort.includes(write.thread) ? [] : keepers
    if (mayBePruned(write, prunes, mustKeep) || mayLeaveHistory(write, writes, erasures)) continue
    if (write.thread && tries.every(isLostToRestore)) continue
    // A message waits for those before it, which the restore may have lost.
    if (write.thread && mayStayApart(world) && stored.ledger.find(write.id)) continue
    const mustStay = fate === 'stays' && !isUndatedByPrune(write, erasures, prunes, shown)
    check(!mustStay, 'no acknowledged loss', `${mark} of ${tab.name} is gone, and nothing later removed it`)
    const isTold = tries.some(({ failure }) => failure === 'erased') || tab.disk.toldOfErasure > write.turn
    // A process that ended before it saved the write has nobody left to tell.
    const canBeTold = !write.isFromRelease && tries.some(({ isSaved }) => isSaved)
    check(isTold || !canBeTold, 'told', `${mark} of ${tab.name} is gone, and its writer was not told`)
  }

  const total = shown.reduce((sum, { amount = 0 }) => sum + amount, 0)
  check(first.memory.get('debit') === total, 'whole commits', 'a transfer does not count exactly once')
  for (const id of THREADS) {
    const { messages } = first.api.openThread(first.memory, id)
    const misplaced = misplacedIn(
      messages.flatMap(({ content }) => shown.find(({ mark }) => mark && String(content).startsWith(mark)) ?? []),
    )
    check(!misplaced, 'order', `${misplaced?.mark} comes before its question`)
  }
  for (const { mark, key, quotes } of shown.filter((write) => shown.includes(write.quotes))) {
    // An erasure that may have taken the message may have taken its quote, though another device saved the message.
    if (fateAtEnd(quotes) === 'may go') continue
    const copies = first.api.history(first.memory, key).filter(({ value }) => value === mark)
    check(
      copies.some(({ evidence }) => evidence.quote === quotes.mark),
      'no acknowledged loss',
      `${mark} has lost its quote`,
    )
  }
}
