import { Disk } from '../../packages/client/disk/disk.js'
import { Refusals } from '../../packages/client/refusals/refusals.js'
import { ServerClock } from '../../packages/client/sync/server-clock.js'
import { ServerSync } from '../../packages/client/sync/server-sync.js'
import {
  decodeUpdate,
  EraseOrder,
  groupCommits,
  Ledger,
  LOCAL,
  Outbox,
  parseRuns,
  Replica,
  SyncState,
} from '../../packages/core/index.js'
import { Deletions } from '../../packages/core/ledger/deletions.js'
import { SocketPresence } from '../../packages/server/live/socket-presence.js'
import { Room } from '../../packages/server/room/room.js'

/** `plant` swaps one method of the real code for a faulty one, and returns what puts it back. */
function bug(breaks: string, { prototype }, method: string, faulty) {
  return {
    breaks,
    plant() {
      const sound = prototype[method]
      if (!sound) throw new Error(`There is no method ${method} to plant a bug in.`)
      prototype[method] = function (...args) {
        return faulty(this, (...given) => sound.apply(this, given), ...args)
      }
      return () => {
        prototype[method] = sound
      }
    },
  }
}

export const plantedBugs = {
  'ack-after-failed-write': bug('no acknowledged loss', Room, 'recover', (room, sound, tasks, ...rest) => {
    const writers = [...room.ledger.vector().keys()]
    const uploads = tasks.filter(({ upload }) => upload)
    for (const task of uploads) task.done({ writers, refusals: [] })
    for (const member of room.members) member.settled()
    sound(
      tasks.filter(({ upload }) => !upload),
      ...rest,
    )
  }),
  'saved-before-the-disk': bug('no acknowledged loss', Disk, 'lacks', () => false),
  'presence-believes-the-client': bug('true actor', SocketPresence, 'publish', (presence, sound) => {
    presence.caller = () => ({})
    sound()
  }),
  'presence-outlives-its-socket': bug('presence', SocketPresence, 'leave', () => {}),
  'restore-ignored': bug('convergence', Outbox, 'retreat', () => {}),
  'sync-without-a-barrier': bug('read-your-writes', ServerSync, 'ping', (sync, sound) => {
    sync.ponged = sound() + 1
    return sync.pinged
  }),
  'late-arrivals-escape-erasure': bug('no resurrection', Deletions, 'enforce', (_, sound, added, hasOlder) =>
    sound(
      added.filter(({ type }) => type !== 'claim'),
      hasOlder,
    ),
  ),
  'erased-bytes-stay': bug('no resurrection', Disk, 'applied', (_, sound, applied) =>
    sound({ ...applied, removed: [] }),
  ),
  'commits-applied-in-parts': bug('whole commits', Ledger, 'merge', (ledger, sound, updates, origin) => {
    const runs = updates.length === 1 ? decodeUpdate(updates[0]) : []
    const { ready } = groupCommits(parseRuns(runs, ledger.clockOf), ledger.clockOf)
    for (const { writer, clock, records } of origin ? ready.slice(0, 1) : []) {
      if (records.length > 1 && records[0].clock === clock)
        ledger.add([{ writer, clock, size: 1, records: [records[0]] }], origin)
    }
    return sound(updates, origin)
  }),
  'journal-not-shared': bug('prefix', Ledger, 'add', (ledger, sound, commits, origin) => {
    const applied = sound(commits, origin)
    const journals = commits.flatMap(({ records }) => records).filter(({ type }) => type === 'journal')
    for (const journal of origin && origin !== LOCAL ? journals : []) ledger.records('journal', journal.topic).pop()
    return applied
  }),
  'refused-erase-not-undone': bug('convergence', Ledger, 'revive', () => {}),
  'refused-commit-not-kept': bug('no acknowledged loss', Refusals, 'save', async (refusals) => {
    refusals.isDirty = false
  }),
  'erasure-kills-later-writes': bug('no acknowledged loss', EraseOrder, 'isAfter', () => false),
  'clocks-trusted': bug('no resurrection', ServerClock, 'heard', (clock) => {
    clock.measure = { low: 0, high: 0, at: 0 }
  }),
  'dead-write-called-synced': bug('true receipts', SyncState, 'guard', (state, sound, ...given) => {
    // Each dead write looks as if it had been given up already, so none is.
    const { discarded } = state.ledger.reissues
    discarded.has = () => true
    sound(...given)
    delete discarded.has
  }),
  'writer-not-told': bug('told', EraseOrder, 'mayBeLater', () => false),
  'retry-loses-its-links': bug('order', Ledger, 'find', (ledger, _, id) => ledger.get(id)),
  'prune-takes-a-resumed-thread': bug('no acknowledged loss', SyncState, 'guard', (_, sound, applied, aside) =>
    sound({ ...applied, removed: applied.removed.filter(({ gone }) => gone !== 'pruned') }, aside),
  ),
  'call-id-taken-for-unique': bug('once', Replica, 'commit', (_, sound, write, options) =>
    sound(write, options?.idempotencyKey ? { ...options, idempotencyKey: 'remember:0' } : options),
  ),
}
