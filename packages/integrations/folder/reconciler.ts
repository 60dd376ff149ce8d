import { asError, fail, type Replica } from '../../core/index.js'
import { FILE, fileIn, pathsIn } from '../files.js'
import { type DiskFile, readFile, removeFile, writeFile } from './disk.js'
import { type Base, type FolderState, hashOf } from './folder-state.js'
import { joinTexts } from './join-texts.js'
import { isSynced } from './paths.js'

/** What happened to one file. */
export interface FolderEvent {
  /**
   * `stored` and `retracted` went from the folder to the memory, `written` and `removed` the other way.
   * `restored`: it was missing, and that was not taken for a deletion. `conflict`: it now holds two versions of a line.
   * `skipped`: it is of a kind that is never synced, such as a link or an image. `failed`: it should be, and was not.
   */
  readonly type: 'stored' | 'retracted' | 'written' | 'removed' | 'restored' | 'conflict' | 'skipped' | 'failed'
  readonly path: string
  /** Why it was skipped, or failed. */
  readonly reason?: string
}

/** Brings a folder and a memory into agreement, by comparing each with the base where they last agreed. */
export class Reconciler {
  private readonly replica: Replica
  private readonly root: string
  private readonly state: FolderState
  private readonly missingSince = new Map<string, number>()
  private readonly lost = new Set<string>()
  /** What this process last stored for each path, so that a refused text is not sent again and again. */
  private readonly stored = new Map<string, string | undefined>()
  /** Of the present pass: its events, and the hash of each file that now agrees with the memory. */
  private events: FolderEvent[] = []
  private readonly agreed = new Map<string, string>()

  constructor(replica: Replica, root: string, state: FolderState) {
    this.replica = replica
    this.root = root
    this.state = state
  }

  /**
   * One synchronous pass. With `settleMs`, it puts off a file that has only just changed or gone, as an
   * editor may be halfway through saving it, and then says that it is not `done`.
   */
  run(listed: readonly string[], identity: string, settleMs: number): { events: FolderEvent[]; done: boolean } {
    const { state } = this
    this.events = []
    this.agreed.clear()
    const files = new Map<string, DiskFile | undefined>()
    for (const path of [...new Set([...listed, ...state.bases.keys(), ...pathsIn(this.replica.pin())])].sort())
      if (isSynced(path)) this.attempt(path, () => files.set(path, readFile(this.root, path)))

    const missing = [...state.bases.keys()].filter((path) => files.has(path) && !files.get(path))
    const isSettled = this.haveSettled(missing, 5 * settleMs)
    let done = isSettled
    if (isSettled && missing.length && (identity !== state.identity || this.isEmptied(files))) {
      // They are forgotten now and written in the next pass, so that a restore cut short cannot pass for deletions.
      for (const path of missing) {
        state.bases.delete(path)
        files.delete(path)
        this.lost.add(path)
      }
      done = false
    }
    for (const [path, file] of files) {
      const isFresh = file && Math.abs(Date.now() - file.modifiedAt) < settleMs
      if (isFresh && hashOf(file.text) !== state.bases.get(path)?.hash) done = false
      else if (isSettled || file || !state.bases.has(path))
        this.attempt(path, () => {
          if (!this.reconcile(path, file)) done = false
        })
    }
    // With no time in it, the version is the same until a record arrives, and an idle pass changes no state.
    const { version } = this.replica.pin({ asOf: 0 })
    for (const [path, hash] of this.agreed) state.bases.set(path, { hash, version })
    if (isSettled) state.identity = identity
    return { events: this.events, done }
  }

  private attempt(path: string, work: () => unknown): void {
    try {
      work()
    } catch (error) {
      this.replica.assertOpen()
      const { code, message } = asError(error, 'storage_failed', 'The disk refused')
      this.events.push({ type: code === 'wrong_kind' ? 'skipped' : 'failed', path, reason: message })
    }
  }

  /** All wait for the last to go, so that a folder that is being emptied is judged when it is empty. */
  private haveSettled(missing: readonly string[], graceMs: number): boolean {
    for (const path of this.missingSince.keys()) if (!missing.includes(path)) this.missingSince.delete(path)
    const now = performance.now()
    for (const path of missing) if (!this.missingSince.has(path)) this.missingSince.set(path, now)
    return [...this.missingSince.values()].every((since) => now - since >= graceMs)
  }

  /** Whether no known file is left, under its name or another. `rm -r *` spares hidden folders, so they prove nothing. */
  private isEmptied(files: ReadonlyMap<string, DiskFile | undefined>): boolean {
    const known = [...this.state.bases]
    const visible = known.filter(([path]) => !path.startsWith('.'))
    const witnesses = visible.length > 1 ? visible : known
    if (witnesses.some(([path]) => files.get(path))) return false
    const present = new Set(Array.from(files.values(), (file) => hashOf(file?.text)))
    return !witnesses.some(([, { hash }]) => present.has(hash))
  }

  /** False if the file changed under it. */
  private reconcile(path: string, file: DiskFile | undefined): boolean {
    const read = () => fileIn(this.replica.pin(), path)
    const base = this.baseOf(path, read(), file)
    const isEdited = hashOf(file?.text) !== base?.hash && hashOf(file?.text) !== hashOf(read())
    if (isEdited && file) this.store(path, file.text, read(), base)
    // An edit made elsewhere outlives a deletion made here.
    else if (isEdited && hashOf(read()) === base?.hash) {
      this.replica.commit((draft) => draft.retract(FILE + path))
      this.events.push({ type: 'retracted', path })
    }

    const text = read()
    const hash = hashOf(text)
    if (hash !== hashOf(file?.text)) {
      if (text === undefined) removeFile(this.root, path)
      else if (!writeFile(this.root, path, text, file)) return false
      const isRestored = this.lost.delete(path) || (base && !file)
      this.events.push({ type: text === undefined ? 'removed' : isRestored ? 'restored' : 'written', path })
      const state = this.replica.pin().state(FILE + path)
      if (state?.declaration.rule.conflict?.(state)) this.events.push({ type: 'conflict', path })
    }
    if (hash === undefined) this.state.bases.delete(path)
    else this.agreed.set(path, hash)
    return true
  }

  /** The base, unless the server refused the write that it rests on: to go back to the memory's text would destroy that edit. */
  private baseOf(path: string, held: string | undefined, file: DiskFile | undefined): Base | undefined {
    const base = this.state.bases.get(path)
    if (!base || !file || hashOf(held) === base.hash) return base
    const then = this.replica.reopen(base.version)
    if (hashOf(fileIn(then, path)) === base.hash) return base
    const refusals = [...this.replica.ledger.index.topics('refusal').values()].flat()
    if (refusals.every((refusal) => then.sees(refusal))) return base
    if (this.stored.get(path) === hashOf(file.text))
      fail('refused', 'The server refused the change. It stays in the file, and is tried again at the next start.')
    return undefined
  }

  private store(path: string, text: string, held: string | undefined, base: Base | undefined): void {
    const { replica } = this
    // An edit made here outlives a deletion made elsewhere, and brings the whole file back.
    const isCurrent = held === undefined || hashOf(held) === base?.hash
    const basedOn =
      base && !isCurrent && hashOf(fileIn(replica.reopen(base.version), path)) === base.hash ? base.version : undefined
    const value = isCurrent || basedOn ? text : joinTexts(held, text)
    if (value === held && !basedOn) return
    replica.commit((draft) => draft.set(FILE + path, value), { basedOn })
    this.stored.set(path, hashOf(fileIn(replica.pin(), path)))
    this.events.push({ type: 'stored', path })
  }
}
