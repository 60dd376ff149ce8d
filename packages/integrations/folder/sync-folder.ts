import { mkdir, realpath } from 'node:fs/promises'
import { join } from 'node:path'
import {
  type AnyMemory,
  asError,
  Emitter,
  fail,
  hashText,
  type Ledger,
  type Replica,
  type Source,
  type StoredRecord,
  waitUntil,
} from '../../core/index.js'
import { makeFolder, withLock } from '../../storage/index.js'
import { FILE, fileKeys } from '../files.js'
import { durable, withKeys } from '../host.js'
import { identityOf, listFiles, ownFolderIn } from './disk.js'
import { formatState, loadState, saveState } from './folder-state.js'
import { type FolderEvent, Reconciler } from './reconciler.js'
import { runBitsOf } from './run-bits.js'
import { Watcher } from './watcher.js'

/** The last clocks may be elided, or tombstones. */
function lastHeld(ledger: Ledger): StoredRecord | undefined {
  const { start: size } = ledger.cursor()
  for (let count = 1; ; count *= 2) {
    const last = ledger.arrivedSince(Math.max(0, size - count)).pop()
    if (last || count >= size) return last
  }
}

export interface FolderOptions {
  /** Go on until `signal` aborts. Default: one pass. */
  watch?: boolean | undefined
  signal?: AbortSignal | undefined
  onEvent?: ((event: FolderEvent) => void) | undefined
  /** Where to note what was last synced. Default: `.factweave` in the folder. */
  stateDir?: string | undefined
  /** The source of edits found in the folder. Default `observed`, as a person or an agent may have made them. */
  source?: Source | undefined
  /** Take a folder with no file left for deletions. Default: its files are restored. */
  allowEmpty?: boolean | undefined
  /** While watching, how long a file must rest before it is read. A missing one gets five times that. Default 200. */
  settleMs?: number | undefined
  /** How long to wait for another sync of the same folder to end. Default 2,000. */
  timeoutMs?: number | undefined
}

/** Network disks, and folders that were replaced, send no events. */
const POLL_MS = 5000

/**
 * Makes a folder's Markdown files and skills the same as the memory's, in both directions. It leaves the
 * network to the memory: await `memory.sync()` before a single pass, and after it.
 */
export async function syncFolder(memory: AnyMemory, dir: string, options: FolderOptions = {}): Promise<void> {
  if (typeof dir !== 'string' || !dir) fail('invalid_argument', 'syncFolder needs the path of a folder.')
  const replica = withKeys(memory, fileKeys, options.source ?? 'observed')
  await mkdir(dir, { recursive: true })
  const root = await realpath(dir)
  // A state inside the folder moves with it; one kept elsewhere must say whose it is.
  const name = hashText(JSON.stringify([memory.space, options.stateDir ? root : '']))
  const stateDir = join(options.stateDir ?? ownFolderIn(root), `folder.${name}`)
  await makeFolder(stateDir)
  let isLocked = false
  await withLock(stateDir, options.timeoutMs ?? 2000, () => {
    isLocked = true
    return keepInSync(replica, root, stateDir, options)
  }).catch((error) => {
    throw isLocked ? error : asError(error, 'storage_failed', `${root} is being synced already`)
  })
}

async function keepInSync(replica: Replica, root: string, stateDir: string, options: FolderOptions): Promise<void> {
  const { watch, signal, onEvent, settleMs = 200, allowEmpty = false } = options
  const { ledger } = replica
  const state = await loadState(stateDir, ledger)
  const reconciler = new Reconciler(replica, root, state, { allowEmpty, hasOwnState: !options.stateDir })
  let saved = formatState(state)
  let skipped = new Set<string>()
  let isDue = false
  const hints = new Emitter<void>(ledger.report)
  const hint = () => {
    isDue = true
    hints.emit()
  }
  const watcher = new Watcher(hint)

  async function pass(settle: number): Promise<boolean> {
    const listed = await watcher.renew((add) => listFiles(root, watch ? add : () => {}))
    const identity = identityOf(root)
    const absent: FolderEvent = { type: 'failed', path: '.', reason: 'The folder is missing. Nothing is deleted.' }
    const { events, done } = identity ? reconciler.run(listed, identity, settle) : { events: [absent], done: true }
    announce(events)
    if (identity && formatState(state) !== saved) {
      // The state names versions, so their records reach the disk first.
      const last = lastHeld(ledger)
      if (last) await durable(replica.receipt(last.commit), { signal })
      await saveState(stateDir, state)
      saved = formatState(state)
    }
    return done
  }

  /** A file that stays skipped is reported once. */
  function announce(events: readonly FolderEvent[]): void {
    for (const event of events) if (!skipped.has(event.path + event.reason)) onEvent?.(event)
    skipped = new Set(events.flatMap(({ path, reason }) => (reason ? path + reason : [])))
  }

  /** A watch outlives a full disk or a deleted state folder, and tries again at the next pass. */
  function survive(error: unknown): boolean {
    if (!signal?.aborted) ledger.report(asError(error, 'storage_failed', `Syncing ${root} failed`))
    return true
  }

  /** Ends early when `until` holds, or at the signal. */
  const pause = (timeoutMs: number, until = () => false) =>
    waitUntil(
      'a change',
      () => until() || undefined,
      (wake) => hints.subscribe(wake),
      { signal, timeoutMs },
    ).catch(() => {})

  const stop = replica.subscribe(({ keys }) => keys.some((key) => key.startsWith(FILE)) && hint())
  const stopRunBits = runBitsOf(replica).subscribe(hint)
  try {
    while (watch && !signal?.aborted) {
      replica.assertOpen()
      isDue = false
      if (await pass(settleMs).catch(survive)) await pause(POLL_MS, () => isDue)
      await pause(settleMs)
    }
    // A watch that is stopped leaves unsettled files for the next start, which finds them by their bases.
    if (!watch) for (let tries = 0; tries < 3 && !signal?.aborted && !(await pass(0)); ) tries++
  } finally {
    stop()
    stopRunBits()
    watcher.close()
  }
}
