import {
  type Applied,
  asError,
  type Commit,
  carriersOf,
  FactweaveError,
  fail,
  failureOf,
  hasArrived,
  LOCAL,
  type Offset,
  type Outbox,
  positionOf,
  quote,
  replicaOf,
  rewriteStuck,
  type Status,
  type StoredRecord,
  type SyncLink,
  type SyncOptions,
  type SyncPoint,
  SyncState,
  shareClass,
  toMillis,
  type Unsubscribe,
  type Vector,
  type WaitOptions,
  within,
} from '../core/index.js'
import type { Welcome } from '../protocol/index.js'
import { clear, forget } from './clearing.js'
import { DeviceWriter } from './device-writer.js'
import { Bookmark } from './disk/bookmark.js'
import { Disk, FROM_DISK } from './disk/disk.js'
import { Recovery } from './disk/recovery.js'
import { ErrorLog } from './error-log.js'
import { DeviceHistory } from './history/device-history.js'
import { policyOf } from './history/policy.js'
import { actorInToken, type OpenOptions } from './options.js'
import { onBrowserWake, type Platform } from './platform.js'
import { Refusals } from './refusals/refusals.js'
import { ServerClock } from './sync/server-clock.js'
import { ServerSync } from './sync/server-sync.js'
import { checkSync, checkSynced, explainTimeout, orFull } from './sync/server-waits.js'
import { ProviderTransport } from './sync/transport.js'

const CONNECTIONS = { stopped: 'disconnected', opening: 'connecting', open: 'connecting', waiting: 'offline' } as const

/** How long opening and closing wait for a storage that does not answer. */
const STORAGE_MS = 10_000
/** How long closing waits for the server to take writes that have no working storage to stay in. */
const DELIVERY_MS = 3000

/** Joins one ledger to a device's storage and to a server. Either may be absent, and neither waits for the other. */
export class DeviceLink extends SyncState implements SyncLink {
  isClosed = false
  readonly options: OpenOptions
  readonly refusals = new Refusals(this.ledger, (records) => this.withdrawn.tookCopies(records))
  readonly writer: DeviceWriter
  readonly server: ServerSync | undefined
  readonly disk: Disk | undefined
  readonly bookmark: Bookmark
  readonly recovery: Recovery
  /** The last commit of each writer id that this handle has used. */
  readonly written = new Map<number, number>()
  protected readonly outbox: Outbox | undefined
  private readonly clock: ServerClock
  private readonly history: DeviceHistory
  private readonly errors: ErrorLog
  private readonly stops: (Unsubscribe | undefined)[] = []
  private closing: Promise<void> | undefined
  /** Set while the storage is overdue. */
  private stall: FactweaveError | undefined

  constructor(options: OpenOptions, platform: Platform) {
    super()
    const { space, url, auth, session, storage, appVersion } = options
    const { ledger, refusals, touch: changed } = this
    this.options = options
    const policy = options.history === 'on-demand' ? policyOf(options.historyCache) : undefined
    const troubles = () => [this.disk?.failure, this.stall, this.server?.connection.error, this.server?.deferred]
    this.errors = new ErrorLog(troubles, options.onError)
    this.writer = new DeviceWriter(
      { actor: options.actor ?? actorInToken(auth), session },
      platform.random,
      () => this.server,
    )
    const clock = new ServerClock(() => Math.floor(platform.now()), !!options.now)
    this.clock = clock
    if (url) {
      const transport = new ProviderTransport(ledger, String(url), space, options.WebSocket)
      const now = () => toMillis((options.now ?? Date.now)(), 'now()')
      const welcomed = (welcome: Welcome) => this.welcomed(welcome)
      const shared = { ledger, refusals, platform, clock, changed, report: ledger.report }
      const history = policy ? 'on-demand' : 'facts-first'
      const stuck = (commits: readonly Commit[]) => rewriteStuck(this, commits, !this.server?.covered)
      this.server = new ServerSync({ ...shared, transport, auth, session, appVersion, history, now, welcomed, stuck })
    }
    this.outbox = this.server?.outbox
    this.history = new DeviceHistory({
      state: this,
      server: this.server,
      platform,
      policy,
      hasDisk: !!storage,
      changed,
    })
    const bookmark = new Bookmark({
      ledger,
      platform,
      clock,
      server: this.server,
      isDamaged: () => !!this.disk?.isDamaged,
      remembered: (actor) => auth && !this.writer.author.actor && this.writer.rename(actor),
      cleared: () => {
        this.disk?.stop()
        this.ledger.report(
          new FactweaveError('closed', 'This memory was closed, as its storage was cleared elsewhere.'),
        )
        forget(this, this.close())
      },
      due: changed,
    })
    this.bookmark = bookmark
    const recovery = new Recovery({ ledger, writer: this.writer, server: this.server, bookmark, clock })
    this.recovery = recovery
    this.disk = storage && new Disk({ storage, space, ledger, refusals, recovery, platform, bookmark, changed })
  }

  /** Loads what the device holds, then connects. */
  async open(): Promise<void> {
    const { server, disk, options } = this
    const { signal, timeoutMs = STORAGE_MS } = options
    await this.waitForStorage(disk?.pass(), { signal, timeoutMs })
    if (!server) return
    this.withdrawn.opened([...server.outbox.commits.values()].flat())
    const wake = () => server.connection.wake()
    this.stops.push(onBrowserWake(wake), options.onWake?.(wake))
    this.connect()
  }

  get line(): ServerSync | undefined {
    return this.server
  }

  get stored(): Vector | undefined {
    return this.outbox?.vector
  }

  get serverNow(): number | undefined {
    return this.clock.serverNow
  }

  keepRefused(records: readonly StoredRecord[]): void {
    this.refusals.restore(records)
  }

  get needsRevival(): boolean {
    return !this.server && this.refusals.toRevive.size > 0
  }

  async saved(commit: string, options?: WaitOptions): Promise<void> {
    const { disk, server } = this
    if (!disk) {
      if (!server) fail('no_storage', 'This memory has nowhere to save. Give openMemory a storage or a url.')
      return void (await this.synced(commit, options))
    }
    const position = positionOf(commit)
    const earlier = disk.failure
    if (earlier && disk.lacks(position)) disk.pass()
    const check = () => {
      const { ledger } = this
      const failure = failureOf(ledger, commit)
      if (failure?.code === 'erased') throw failure
      if (hasArrived(ledger, commit) && !carriersOf(ledger, commit).some((id) => disk.lacks(positionOf(id))))
        return true
      if (disk.failure && disk.failure !== earlier) throw disk.failure
      return undefined
    }
    await this.wait(`${commit} to be saved`, check, options)
  }

  async synced(commit: string, options?: WaitOptions): Promise<SyncPoint> {
    const server = this.needServer()
    if (this.ledger.isForgotten && server.connection.fatal) throw server.connection.fatal
    const check = checkSynced(this.ledger, server, commit, this.writer.overtaken.get(commit))
    return explainTimeout(server, this.waitForReceipt(commit, check, options))
  }

  async sync(options?: SyncOptions): Promise<SyncPoint> {
    const server = this.needServer()
    const isSynced = checkSync(this.ledger, server, this.written, this.recovery)
    const check = () => (this.history.isFetching ? undefined : isSynced())
    const wait = this.wait('the server', options?.onlyWhatFits ? orFull(server, check) : check, options)
    return explainTimeout(server, wait)
  }

  get isOnDemand(): boolean {
    return this.options.history === 'on-demand'
  }

  get isPartial(): boolean {
    return this.history.isPartial
  }

  ask: DeviceHistory['ask'] = (ask, options) => this.history.ask(ask, options)
  onStale: DeviceHistory['onStale'] = (refresh) => this.history.onStale(refresh)
  used: DeviceHistory['used'] = (topic) => this.history.used(topic)

  connect(): void {
    if (!this.isClosed) this.server?.connection.start()
  }

  disconnect(): void {
    this.server?.flush()
    this.server?.connection.stop()
  }

  /** With `isDiscarding`, writes that it loses are neither waited for nor reported. */
  close(isDiscarding = false): Promise<void> {
    if (!this.isClosed) {
      this.isClosed = true
      this.closing = this.release(isDiscarding)
      this.announce()
    }
    return this.closing as Promise<void>
  }

  private async release(isDiscarding: boolean): Promise<void> {
    const { disk, server } = this
    for (const stop of this.stops) {
      try {
        stop?.()
      } catch (cause) {
        this.ledger.report(asError(cause, 'callback_failed', 'What onWake returned did not stop it'))
      }
    }
    const canSave = disk && !disk.failure
    if (server && !canSave && !isDiscarding && this.holdsOnlyCopy) await this.deliver(server)
    server?.flush(true)
    this.history.stop()
    this.disconnect()
    this.bookmark.finish()
    const closed = disk?.pass().then(() => {
      disk.stop()
      return disk.run((storage) => storage.close()).catch(this.ledger.report)
    })
    await this.waitForStorage(closed, { timeoutMs: STORAGE_MS })
    disk?.stop()
    if (!isDiscarding && this.holdsOnlyCopy) {
      const message = `Space ${quote(this.options.space)} was closed with writes that were neither saved nor synced.`
      this.ledger.report(new FactweaveError('unsent_writes', `${message} Await their receipts before close().`))
    }
    this.end()
  }

  /** Whether a write of this handle's, which was meant to last, is on no disk yet. */
  private get holdsOnlyCopy(): boolean {
    const { disk, server } = this
    if (!disk && !server) return false
    return Array.from(this.written, ([writer, clock]) => ({ writer, clock })).some(
      (last) => (!disk || disk.lacks(last)) && (!server || this.isUnsent(last)),
    )
  }

  /** Gives the connection one attempt to bring what is unsent to the server. */
  private async deliver(server: ServerSync): Promise<void> {
    const { connection } = server
    if (connection.state === 'waiting') connection.start()
    const isOver = () => server.uploader?.isIdle || ['waiting', 'stopped'].includes(connection.state) || undefined
    await this.wait('the server', isOver, { timeoutMs: DELIVERY_MS }).catch(() => {})
  }

  private async waitForStorage(work: Promise<unknown> | undefined, options: WaitOptions): Promise<void> {
    const done = work?.then(() => {
      this.stall = undefined
      this.touch()
    })
    await within('the storage', Promise.resolve(done), options).catch((error: FactweaveError) => {
      if (error.code !== 'timeout') throw error
      this.stall = new FactweaveError('storage_failed', error.message)
      this.ledger.report(this.stall)
    })
  }

  private needServer(): ServerSync {
    return this.server ?? fail('no_server', 'This memory has no server. Give openMemory a url.')
  }

  protected readStatus(): Status {
    const { server, disk, written } = this
    const isOurs = (writer: number) => written.has(writer) || !server?.isForeign(writer)
    const live =
      server?.uploader && !server.isFilling ? 'connected' : server ? CONNECTIONS[server.connection.state] : 'local'
    return {
      connection: this.isClosed ? 'closed' : live,
      unsaved: disk?.count ?? 0,
      unsent: server ? server.outbox.count(isOurs) + this.recovery.unsent : 0,
      covered: server?.covered,
      coveredAt: server?.coveredAt,
      lastError: this.errors.last,
    }
  }

  private redateUnsent(heard?: Offset): void {
    const unsent = [...(this.outbox?.commits.values() ?? [])].flat().flatMap(({ records }) => records)
    this.clock.redate(unsent.concat(this.withdrawn.records), heard)
  }

  private welcomed({ actor, relay }: Welcome): void {
    this.redateUnsent()
    const given = this.options.actor
    this.bookmark.name(actor)
    if (!actor || (given && relay)) return
    this.writer.rename(actor)
    if (!given || given === actor) return
    const message = `This memory was opened as ${quote(given)}, but its token names ${quote(actor)}, who writes from now on.`
    this.ledger.report(new FactweaveError('forbidden', message))
  }

  protected applied(applied: Applied, unsent: readonly Commit[]): void {
    const { commits, removed, origin } = applied
    if (origin !== FROM_DISK) this.clock.mark(commits)
    if (origin === LOCAL) {
      this.clock.stamp(commits)
      for (const { writer, clock } of commits) this.written.set(writer, clock)
    } else if (origin === FROM_DISK) {
      for (const { records } of unsent) this.clock.redate(records)
      const killers = removed.filter(this.isUnsent).flatMap((record) => this.ledger.killersOf(record))
      for (const { heard } of new Set(killers)) if (heard) this.redateUnsent(heard)
    }
    this.disk?.applied(applied)
    this.server?.queue(unsent)
    this.refusals.applied(applied)
    this.history.applied(applied)
  }

  protected override get isSettled(): boolean {
    return !!this.server?.isSettled
  }

  get isAlone(): boolean {
    return !this.server || this.server.isFirstRelease
  }

  /** Whoever used this device before is not spoken for. */
  mayReissue({ actor }: StoredRecord): boolean {
    return actor === undefined || actor === this.writer.author.actor
  }

  protected flush(): void {
    this.server?.flush()
    this.history.flush()
    this.disk?.flush()
  }

  protected report(error: FactweaveError): void {
    const { errors } = this
    if (error.code !== 'deleted' || error !== this.server?.connection.fatal) errors.report(error)
    // The app hears of it once the device is clean, so that it may then leave the page.
    else
      this.closing = clear(this)
        .catch((cause) => errors.report(asError(cause, 'storage_failed', 'The storage failed')))
        .then(() => errors.report(error))
  }
}

shareClass(DeviceLink, 'device')

export function linkOf(memory: { readonly space: string }): DeviceLink {
  const { link } = replicaOf(memory)
  return link instanceof DeviceLink
    ? link
    : fail('invalid_argument', 'Expected a memory from openMemory, not one that a server opened in process.')
}
