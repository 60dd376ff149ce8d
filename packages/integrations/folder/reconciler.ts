import { asError, fail, type Replica } from '../../core/index.js'
import { FILE, fileIn } from '../files.js'
import { namesUnder } from '../host.js'
import { type DiskFile, hasOtherFiles, isReplaced, readFile, removeFile, spellingOn, writeFile } from './disk.js'
import { isEmptied } from './emptied.js'
import { isUtf16 } from './exact-text.js'
import { type Base, type FolderState, hashOf } from './folder-state.js'
import { haveOneWriter, withoutRepeatedFields } from './front-matter.js'
import { joinTexts } from './join-texts.js'
import { hasRunBit, isSynced } from './paths.js'
import { tornFrom } from './revive.js'
import { RunBits } from './run-bits.js'
import { bySpelling, type Place, placesOf } from './spellings.js'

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

export interface ReconcilerOptions {
  /** The state was read from inside the folder, so it is the folder's own even if that was moved or copied. */
  readonly hasOwnState: boolean
  readonly allowEmpty: boolean
}

type Files = Map<string, DiskFile | undefined>

function checkEncodings(texts: readonly string[]): void {
  if (new Set(texts.filter(Boolean).map(isUtf16)).size > 1)
    fail(
      'invalid_argument',
      'Its two versions cannot merge, as only one is in UTF-16. Save it in the encoding of the other.',
    )
}

/** Brings a folder and a memory into agreement, by comparing each with the base where they last agreed. */
export class Reconciler {
  private readonly replica: Replica
  private readonly root: string
  private readonly state: FolderState
  private readonly allowEmpty: boolean
  private hasOwnState: boolean
  private readonly missingSince = new Map<string, number>()
  private readonly lost = new Set<string>()
  /** What this process last stored for each path, so that a refused text is not sent again and again. */
  private readonly stored = new Map<string, string | undefined>()
  /** The edits and repairs that this process has made, so that none is repeated while a file cannot be written. */
  private readonly lastEdits = new Map<string, string>()
  private readonly repairs = new Set<string>()
  /** Of the present pass: its events, and the hash of each file that now agrees with the memory. */
  private events: FolderEvent[] = []
  private readonly agreed = new Map<string, string>()
  private places = new Map<string, Place>()
  private readonly runBits: RunBits

  constructor(replica: Replica, root: string, state: FolderState, options: ReconcilerOptions) {
    this.replica = replica
    this.root = root
    this.state = state
    this.runBits = new RunBits(replica, root, state)
    this.allowEmpty = options.allowEmpty
    this.hasOwnState = options.hasOwnState
  }

  /**
   * One synchronous pass. With `settleMs`, it puts off a file that has only just changed or gone, as an
   * editor may be halfway through saving it, and then says that it is not `done`.
   */
  run(listed: readonly string[], identity: string, settleMs: number): { events: FolderEvent[]; done: boolean } {
    const { state } = this
    this.events = []
    this.agreed.clear()
    const files = this.readAll(listed)
    const missing = [...state.bases.keys()].filter((path) => files.has(path) && !files.get(path))
    const isSettled = this.haveSettled(missing, 5 * settleMs)
    let done = isSettled
    const isOther = !this.hasOwnState && isReplaced(this.root, state.identity)
    const isEmptied = missing.length > 0 && !this.allowEmpty && this.isEmptied(files)
    // An older copy of a file, or one begun afresh, is no edit of the base: what it lacks was not deleted.
    if (isOther || (isEmptied && isSettled))
      for (const [path, file] of files)
        if (file && hashOf(file.text) !== state.bases.get(path)?.hash) state.bases.delete(path)
    // A copy of the folder may have lost its modes on the way.
    if (isOther || identity !== state.identity) state.executables.clear()
    if (isSettled && missing.length && (identity !== state.identity || isEmptied)) {
      // They are forgotten now and written in the next pass, so that a restore cut short cannot pass for deletions.
      for (const path of missing) {
        state.bases.delete(path)
        files.delete(path)
        this.lost.add(path)
      }
      done = false
    }
    // Until the missing files are judged, it is not known what the others are.
    for (const [path, file] of isEmptied && !isSettled ? [] : files) {
      const isFresh = file && Math.abs(Date.now() - file.modifiedAt) < settleMs
      if (isFresh && hashOf(file.text) !== state.bases.get(path)?.hash) done = false
      else if (isSettled || file || !state.bases.has(path))
        this.attempt(path, () => {
          if (!this.reconcile(path, file)) done = false
        })
    }
    if (this.joinSpellings()) done = false
    // With no time in it, the version is the same until a record arrives, and an idle pass changes no state.
    const { version } = this.replica.pin({ asOf: 0 })
    for (const [path, hash] of this.agreed) state.bases.set(path, { hash, version })
    for (const path of state.executables) if (!state.bases.has(path)) state.executables.delete(path)
    if (isSettled) state.identity = identity
    this.hasOwnState &&= !isSettled
    return { events: this.events, done }
  }

  /** Files that the memory has dropped come first: one may stand in the way of another, or have its name in another case. */
  private readAll(listed: readonly string[]): Files {
    const view = this.replica.pin()
    const isHeld = (path: string) => fileIn(view, path) !== undefined || tornFrom(view, FILE + path)
    const held = new Set(namesUnder(view.keys(), FILE).filter(isHeld))
    const isDropped = (path: string) => Number(this.state.bases.has(path) && !held.has(path))
    this.places = placesOf(listed, [...this.state.bases.keys(), ...held])
    const paths = [...this.places.keys()].sort()
    const files: Files = new Map()
    for (const path of paths.sort((a, b) => isDropped(b) - isDropped(a)))
      this.attempt(path, () => {
        if (!isSynced(path)) fail('wrong_kind', 'It is not Markdown or part of a skill, in a place that is synced.')
        files.set(path, readFile(this.root, this.onDisk(path), !!this.places.get(path)?.listed))
      })
    return files
  }

  private onDisk(path: string): string {
    const place = this.places.get(path)
    return place?.listed ?? (place?.isExact ? path : spellingOn(this.root, path))
  }

  /** Where the memory has a path in several spellings, the composed one gets the lines of all. True if it had any. */
  private joinSpellings(): boolean {
    const view = this.replica.pin()
    const held = [...this.places].flatMap(([path, { isExact }]) =>
      isExact && fileIn(view, path) !== undefined ? path : [],
    )
    const groups = [...bySpelling(held)].filter(([composed, paths]) => paths.length > 1 && !this.repairs.has(composed))
    for (const [composed, paths] of groups) {
      this.repairs.add(composed)
      const others = paths.filter((path) => path !== composed).sort()
      const texts = [composed, ...others].map((path) => fileIn(view, path) ?? '')
      this.attempt(composed, () => {
        checkEncodings(texts)
        this.replica.commit((draft) => {
          draft.set(FILE + composed, texts.reduce(joinTexts))
          for (const path of others) draft.retract(FILE + path)
        })
      })
    }
    return groups.length > 0
  }

  /** True if it had to choose between two values. What one writer has repeated by itself is left as it is. */
  private mendFrontMatter(path: string, file: DiskFile | undefined): boolean {
    const view = this.replica.pin()
    const held = fileIn(view, path)
    if (held === undefined || held === file?.text) return false
    const claims = view.state(FILE + path)?.standing ?? []
    const { text, hasConflict } = withoutRepeatedFields(held, (lines) => haveOneWriter(lines, claims))
    const token = `${path}\n${hashOf(held)}`
    if (text === held || this.repairs.has(token)) return false
    this.repairs.add(token)
    this.replica.commit((draft) => draft.set(FILE + path, text))
    return hasConflict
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

  private isEmptied(files: Files): boolean {
    return isEmptied({
      bases: this.state.bases,
      texts: new Map([...files].flatMap(([path, file]) => (file ? [[path, file.text] as const] : []))),
      textAt: (path, { version }) => fileIn(this.replica.reopen(version), path),
      hasOtherFiles: () => hasOtherFiles(this.root),
    })
  }

  /** False if the file changed under it. */
  private reconcile(path: string, file: DiskFile | undefined): boolean {
    const read = () => fileIn(this.replica.pin(), path)
    // An edit that has a base is stored first, or the repair would bring back the lines that it deleted.
    if (!this.state.bases.has(path) || read() === undefined) this.revive(path)
    const base = this.baseOf(path, read(), file)
    const isEdited = hashOf(file?.text) !== base?.hash && hashOf(file?.text) !== hashOf(read())
    if (isEdited && file) this.store(path, file.text, read(), base)
    // An edit made elsewhere outlives a deletion made here.
    else if (isEdited && hashOf(read()) === base?.hash) {
      this.replica.commit((draft) => draft.retract(FILE + path))
      this.events.push({ type: 'retracted', path })
    }
    this.revive(path)
    const hasConflict = this.mendFrontMatter(path, file)

    const onDisk = this.onDisk(path)
    const text = read()
    const hash = hashOf(text)
    if (hash !== hashOf(file?.text)) {
      if (!(text === undefined ? removeFile(this.root, onDisk, file) : writeFile(this.root, onDisk, text, file)))
        return false
      const isRestored = this.lost.delete(path) || (base && !file)
      this.events.push({ type: text === undefined ? 'removed' : isRestored ? 'restored' : 'written', path })
      const state = this.replica.pin().state(FILE + path)
      if (hasConflict || state?.declaration.rule.conflict?.(state)) this.events.push({ type: 'conflict', path })
    }
    if (hash === undefined) this.state.bases.delete(path)
    else this.agreed.set(path, hash)
    const type = hash && hasRunBit(path) ? this.runBits.reconcile(path, onDisk, file) : undefined
    if (type && this.events.at(-1)?.path !== path) this.events.push({ type, path })
    return true
  }

  /** An edit outlives a deletion, also where both were stored before they met. */
  private revive(path: string): void {
    const torn = tornFrom(this.replica.pin(), FILE + path)
    if (!torn || this.repairs.has(torn.token)) return
    this.repairs.add(torn.token)
    this.replica.commit(
      (draft) => {
        for (const { op, value } of torn.claims) draft.claim(FILE + path, { op, value, replaces: [] })
      },
      { idempotencyKey: torn.token },
    )
  }

  /** The base, unless the server refused the write that it rests on: to go back to the memory's text would destroy that edit. */
  private baseOf(path: string, held: string | undefined, file: DiskFile | undefined): Base | undefined {
    const base = this.state.bases.get(path)
    if (!base || !file || hashOf(held) === base.hash) return base
    const then = this.replica.reopen(base.version)
    if (hashOf(fileIn(then, path)) === base.hash) return base
    const refusals = this.replica.ledger.recordsOf('refusal')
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
    if (!isCurrent) checkEncodings([held, text])
    const edit = `${hashOf(text)} ${basedOn}`
    if (basedOn && this.lastEdits.get(path) === edit) return
    const value = isCurrent || basedOn ? text : joinTexts(held, text)
    if (value === held && !basedOn) return
    replica.commit((draft) => draft.set(FILE + path, value), { basedOn })
    this.lastEdits.set(path, edit)
    this.stored.set(path, hashOf(fileIn(replica.pin(), path)))
    this.events.push({ type: 'stored', path })
  }
}
