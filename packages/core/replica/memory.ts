import { checkFields } from '../base/arguments.js'
import { sharedSymbol } from '../base/copies.js'
import { FactweaveError, fail, quote } from '../base/errors.js'
import { seal, unseal } from '../format/seal.js'
import { encodeUpdate } from '../format/update-encoder.js'
import { parseVersion } from '../format/version.js'
import { commitsToShare } from '../ledger/stand-ins.js'
import type { Schema } from '../schema/declaration.js'
import type { CommitOptions, Draft } from './draft.js'
import { erasureOfKey, stagePrune } from './erase-key.js'
import type { Replica } from './replica.js'
import type { Memory } from './types.js'

const REPLICA = sharedSymbol('replica')

/** The origin of records that came through `merge`. */
export const MERGED = sharedSymbol('merged')

/** How a module gets from the handle that an app gave it to the replica behind it. */
export function replicaOf(memory: { readonly space: string }): Replica {
  const replica = (memory as unknown as Partial<Record<symbol, Replica>> | undefined)?.[REPLICA]
  return replica ?? fail('invalid_argument', 'Expected a memory: pass what `await openMemory(…)` gave.')
}

/** Reports each invariant when it goes from holding to broken. */
function watchInvariants(replica: Replica): void {
  let known = new Set<string>()
  const check = () => {
    const broken = replica.pin().violations()
    const fresh = broken.filter(({ invariant }) => !known.has(invariant))
    known = new Set(broken.map(({ invariant }) => invariant))
    for (const { invariant, message } of fresh) {
      replica.ledger.report(
        new FactweaveError('invariant_broken', `Merged writes break the invariant ${quote(invariant)}. ${message}`),
      )
    }
  }
  replica.subscribe(check)
}

/** A scope, such as a thread's facts, only borrows the storage and the connection of its memory. */
export function assertOwner({ scope }: Replica): void {
  if (scope) fail('invalid_argument', "A thread's facts share their memory's connection and storage. Use that memory.")
}

/** All that closing a scope can do. A storage that fails is reported by the memory, which goes on trying. */
async function saveAll(replica: Replica): Promise<void> {
  await replica.waitFor('the storage', () => !replica.link.status.unsaved || undefined).catch(() => {})
}

/** The handle that apps hold. Its functions need no `this`. */
export function createMemory<S extends Schema>(replica: Replica): Memory<S> {
  const { ledger, link, schema } = replica
  const write =
    (method: 'set' | 'add' | 'remove' | 'append' | 'resolve') =>
    (key: string, value: unknown, options?: CommitOptions) =>
      replica.commit((draft) => draft[method](key, value), options)
  if (schema.invariants.length) watchInvariants(replica)

  const memory: Memory = {
    space: replica.options.space,
    schema,
    get: (key) => replica.pin().get(key),
    entries: () => replica.pin().entries(),
    explain: (key) => replica.pin().explain(key),
    conflicts: () => replica.pin().conflicts(),
    violations: () => replica.pin().violations(),

    set: write('set'),
    add: write('add'),
    remove: write('remove'),
    append: write('append'),
    resolve: write('resolve'),
    retract: (key, options) => replica.commit((draft) => draft.retract(key), options),
    increment: (key, by, options) => replica.commit((draft) => draft.increment(key, by), options),
    commit: (run: (draft: Draft) => void, options) => replica.commit(run, options),
    erase(key, options = {}) {
      const { member, source, session, step } = checkFields(
        options,
        ['member', 'source', 'session', 'step'],
        'The second argument of erase(), as in { member },',
      )
      const write = (draft: Draft) => {
        const { subjects, strays, mend } = erasureOfKey(replica, key, member)
        draft.erase(subjects)
        stagePrune(draft, strays, true)
        mend?.(draft)
      }
      return replica.commit(write, { source, session, step })
    },
    subscribe: (listener) => replica.subscribe(listener),

    pin: (options) => replica.pin(options),
    at: (version, options) => replica.at(version, options),
    changes(since) {
      if (ledger.isForgotten) replica.assertOpen()
      const version = since === undefined ? undefined : parseVersion(since)
      // Without the version's baseline, only the clocks that it lists are known to be held over there.
      return seal(encodeUpdate(commitsToShare(ledger, version && (ledger.expand(version) ?? version.vector))))
    },
    merge(changes) {
      replica.assertOpen()
      if (replica.options.vet)
        fail('forbidden', 'A memory opened under a grant cannot merge. Use server.admit for a handoff.')
      const update = unseal(changes)
      ledger.merge([update], MERGED)
      if (link.needsRevival) ledger.revive(update, MERGED)
    },

    get status() {
      return link.status
    },
    onStatus: (listener) => link.onStatus(listener),
    sync: (options) => link.sync(options),
    connect() {
      if (link.status.connection === 'disconnected') assertOwner(replica)
      if (!replica.scope) link.connect()
    },
    disconnect() {
      assertOwner(replica)
      link.disconnect()
    },
    close: () => (replica.scope ? saveAll(replica) : link.close()),
  }
  return Object.assign(memory, { [REPLICA]: replica }) as unknown as Memory<S>
}
