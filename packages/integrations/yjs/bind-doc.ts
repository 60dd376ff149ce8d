import { DeviceLink } from '../../client/index.js'
import {
  type AnyMemory,
  assertOwner,
  checkSpelling,
  FactweaveError,
  fail,
  isObject,
  type Ledger,
  markStandIns,
  orFail,
  replicaOf,
  type Unsubscribe,
} from '../../core/index.js'
import { Binding } from './binding.js'
import { ClockSet } from './clock-set.js'
import { mapNameOf } from './entries.js'
import { guardDocWrites } from './own-writes.js'
import type { SharedDoc, SharedMap } from './shared-doc.js'

export interface BindOptions {
  /**
   * Settles once the doc has loaded, like `persistence.whenSynced`. What the memory got from a storage, a server or
   * another doc is not copied before then, as the doc may already have it. Default: a pause of 1 to 3 s.
   */
  loaded?: PromiseLike<unknown> | undefined
  /**
   * Called when erased or pruned content has left the doc, and may still be in a log of its updates. Compact that log.
   * It is also called when such a doc loads. You may skip a `mark` at which you have compacted before.
   */
  onErased?: ((mark: string) => unknown) | undefined
}

/** For each ledger that has been bound: the docs that it is bound to now, and what its bindings share. */
const bound = new WeakMap<Ledger, { docs: Set<SharedDoc>; skipped: ClockSet }>()

/** The stand-ins stay in the ledger after the last binding has ended, so this subscription never ends. */
function standInsOf(ledger: Ledger): ClockSet {
  const skipped = new ClockSet()
  markStandIns(ledger, ({ writer, clock, size }) => skipped.overlaps([writer, clock, size]))
  ledger.subscribe(({ revived }) => {
    for (const { writer, clock } of revived) skipped.delete([writer, clock, 1])
  })
  return skipped
}

function checkArguments(doc: SharedDoc, options: BindOptions): void {
  const need = (holds: unknown, what: string) => holds || fail('invalid_argument', `bindDoc needs ${what}.`)
  const methods = ['getMap', 'transact', 'on', 'off'] as const
  need(
    methods.every((name) => typeof doc?.[name] === 'function'),
    'a Y.Doc as its second argument',
  )
  need(!doc.isDestroyed, 'a doc that has not been destroyed')
  need(doc.gc, 'a doc that collects garbage: one with `gc: false` would keep erased content for good')
  need(isObject(options), 'an object as its options')
  checkSpelling(options, ['loaded', 'onErased'])
  need(options.loaded === undefined || typeof options.loaded?.then === 'function', 'a promise as loaded')
  need(options.onErased === undefined || typeof options.onErased === 'function', 'a function as onErased')
}

/**
 * Keeps a memory and your own Y.Doc in step, so that whatever stores or syncs the doc carries the memory.
 * Returns what ends that, as closing the memory or destroying the doc also does.
 */
export function bindDoc(memory: AnyMemory, doc: SharedDoc, options: BindOptions = {}): Unsubscribe {
  const replica = replicaOf(memory)
  const { ledger, link } = replica
  assertOwner(replica)
  replica.assertOpen()
  if (replica.options.vet) fail('forbidden', 'A memory opened under a grant cannot be bound: a doc has no grants.')
  if (link.isOnDemand) fail('invalid_argument', "A doc holds the whole space. Open the memory with `history: 'all'`.")
  checkArguments(doc, options)
  const earlier = bound.get(ledger)
  if (earlier?.docs.has(doc)) fail('invalid_argument', 'This memory is already bound to this doc.')
  const name = mapNameOf(memory.space)
  const map = orFail(
    'invalid_argument',
    `bindDoc needs the doc's ${name} for a Y.Map`,
    () => doc.getMap(name) as SharedMap,
  )
  const shared = earlier ?? { docs: new Set(), skipped: standInsOf(ledger) }
  bound.set(ledger, shared)
  shared.docs.add(doc)

  const hasServer = memory.status.connection !== 'local'
  const hasStorage = link instanceof DeviceLink && !!link.options.storage
  const isAlone = !hasServer && !hasStorage
  const binding = new Binding({
    replica,
    doc,
    map,
    skipped: shared.skipped,
    maySkip: isAlone,
    isFirstHome: isAlone && !earlier,
    loaded: options.loaded,
    onErased: options.onErased,
  })

  const stops = [
    () => shared.docs.delete(doc),
    () => doc.off('destroy', destroyed),
    ledger.subscribe((applied) => hasServer || guardDocWrites(replica, applied, hasStorage)),
    link.onStatus(({ connection }) => connection === 'closed' && unbind()),
  ]
  function unbind(): boolean {
    for (const stop of stops.splice(0)) stop()
    return binding.stop()
  }
  function destroyed(): void {
    if (!unbind() || !isAlone) return
    const message = 'The doc was destroyed in the same task as a write, so its providers may have missed that write.'
    ledger.report(new FactweaveError('unsent_writes', `${message} Unbind or close the memory first.`))
  }
  doc.on('destroy', destroyed)
  binding.start()
  return () => void unbind()
}
