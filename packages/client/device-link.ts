import {
  type Applied,
  asError,
  carriersOf,
  covers,
  Emitter,
  FactweaveError,
  fail,
  failureOf,
  guardOwnWrites,
  hasArrived,
  Ledger,
  type Link,
  LOCAL,
  positionOf,
  quote,
  replicaOf,
  type Status,
  type SyncOptions,
  type SyncPoint,
  toMillis,
  type Unsubscribe,
  type Vector,
  type WaitOptions,
  waitUntil,
} from '../core/index.js'
import type { Welcome } from '../protocol/index.js'
import { DeviceWriter } from './device-writer.js'
import { Disk, FROM_DISK } from './disk/disk.js'
import { Recovery } from './disk/recovery.js'
import { SyncNote } from './disk/sync-note.js'
import { actorInToken, type OpenOptions } from './options.js'
import { onBrowserWake, type Platform } from './platform.js'
import { Refusals } from './refusals/refusals.js'
import { StatusBoard } from './status-board.js'
import { ServerClock } from './sync/server-clock.js'
import { ServerSync } from './sync/server-sync.js'
import { checkSync, checkSynced, obstacleOf, orFull } from './sync/server-waits.js'
import { ProviderTransport } from './sync/transport.js'

const CONNECTIONS = { stopped: 'disconnected', opening: 'connecting', open: 'connecting', waiting: 'offline' } as const

/** How long opening and closing wait for a storage that does not answer. */
const STORAGE_MS = 10_000
/** How long closing waits for the server to take writes that have no working storage to stay in. */
const DELIVERY_MS = 3000

/** Joins one ledger to a device's storage and to a server. Either may be absent, and neither waits for the other. */
export class DeviceLink implements Link {
  readonly options: OpenOptions
  readonly ledger = new Ledger((error) => this.report(error))
  readonly refusals = new Refusals(this.ledger)
  readonly writer: DeviceWriter
  readonly server: ServerSync | undefined
  readonly disk: Disk | undefined
  readonly note: SyncNote
  readonly recovery: Recovery
  /** The last commit of each writer id that this handle has used. */
  readonly written = new Map<number, number>()
  private readonly clock: ServerClock
  private readonly board: StatusBoard
  private readonly ticks = new Emitter<void>(this.ledger.report)
  private readonly stops: (Unsubscribe | undefined)[] = []
  private phase: 'open' | 'closing' | 'closed' = 'open'
  private closing: Promise<void> | undefined
  /** Set while the storage is overdue. */
  private stall: FactweaveError | undefined
  private isDue = false

  constructor(options: OpenOptions, platform: Platform) {
    const { space, url, auth, session, storage } = options
    const { ledger, refusals } = this
    const changed = () => this.changed()
    this.options = options
    this.board = new StatusBoard(() => this.read(), options.onError)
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
      this.server = new ServerSync({ ...shared, transport, auth, session, now, welcomed })
    }
    const note = new SyncNote({
      platform,
      clock,
      server: this.server,
      isDamaged: () => !!this.disk?.isDamaged,
      remembered: (actor) => auth && !this.writer.author.actor && this.writer.rename(actor),
      cleared: () => {
        this.disk?.stop()
        this.report(new FactweaveError('closed', 'This memory was closed, as its storage was cleared elsewhere.'))
        this.close()
      },
      due: changed,
    })
    this.note = note
    const recovery = new Recovery({ ledger, writer: this.writer, server: this.server, note, clock })
    this.recovery = recovery
    this.disk = storage && new Disk({ storage, space, ledger, refusals, recovery, platform, note, changed })
    ledger.subscribe((applied) => this.applied(applied))
  }

  /** Loads what the device holds, then connects. */
  async open(): Promise<void> {
    const { server, disk, options } = this
    const { signal, timeoutMs = STORAGE_MS } = options
    await this.waitForStorage(disk?.pass(), { signal, timeoutMs })
    if (!server) return
    const wake = () => server.connection.wake()
    this.stops.push(onBrowserWake(wake), options.onWake?.(wake))
    this.connect()
  }

  get status(): Status {
    return this.board.status
  }

  get isClosed(): boolean {
    return this.phase !== 'open'
  }

  get stored(): Vector | undefined {
    return this.server?.outbox.vector
  }

  onStatus(listener: (status: Status) => void): Unsubscribe {
    return this.board.subscribe(listener)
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
    const check = checkSynced(this.ledger, server, commit, this.writer.overtaken.get(commit))
    return this.wait(`${commit} to reach the server`, check, options, server)
  }

  async sync(options?: SyncOptions): Promise<SyncPoint> {
    const server = this.needServer()
    const check = checkSync(this.ledger, server, this.written, this.recovery)
    return this.wait('the server', options?.onlyWhatFits ? orFull(server, check) : check, options, server)
  }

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
      this.phase = 'closing'
      this.closing = this.release(isDiscarding)
      this.board.announce()
    }
    return this.closing as Promise<void>
  }

  private async release(isDiscarding: boolean): Promise<void> {
    const { disk, server } = this
    for (const stop of this.stops) {
      try {
        stop?.()
      } catch (cause) {
        this.report(asError(cause, 'callback_failed', 'What onWake returned did not stop it'))
      }
    }
    const canSave = disk && !disk.failure
    if (server && !canSave && !isDiscarding && this.holdsOnlyCopy) await this.deliver(server)
    server?.flush(true)
    this.disconnect()
    this.note.finish()
    const closed = disk?.pass().then(() => {
      disk.stop()
      return disk.run((storage) => storage.close()).catch(this.ledger.report)
    })
    await this.waitForStorage(closed, { timeoutMs: STORAGE_MS })
    disk?.stop()
    this.phase = 'closed'
    if (!isDiscarding && this.holdsOnlyCopy) {
      const message = `Space ${quote(this.options.space)} was closed with writes that were neither saved nor synced.`
      this.report(new FactweaveError('unsent_writes', `${message} Await their receipts before close().`))
    }
    this.ticks.emit()
  }

  /** Whether a write of this handle's, which was meant to last, is on no disk yet. */
  private get holdsOnlyCopy(): boolean {
    const { disk, server } = this
    if (!disk && !server) return false
    return Array.from(this.written, ([writer, clock]) => ({ writer, clock })).some(
      (last) => (!disk || disk.lacks(last)) && !(server && covers(server.outbox.vector, last)),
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
    let isDone = !work
    const subscribe = (wake: () => void) => {
      work?.then(() => {
        isDone = true
        this.stall = undefined
        this.changed()
        wake()
      })
      return () => {}
    }
    await waitUntil('the storage', () => isDone || undefined, subscribe, options).catch((error: FactweaveError) => {
      if (error.code !== 'timeout') throw error
      this.stall = new FactweaveError('storage_failed', error.message)
      this.report(this.stall)
    })
  }

  private needServer(): ServerSync {
    return this.server ?? fail('no_server', 'This memory has no server. Give openMemory a url.')
  }

  /** A wait on a `server` that times out says what is in the way. */
  private wait<T>(what: string, check: () => T | undefined, options?: WaitOptions, server?: ServerSync): Promise<T> {
    const checkOpen = () =>
      check() ??
      (this.phase === 'closed' ? fail('closed', `The memory was closed while waiting for ${what}.`) : undefined)
    return waitUntil(what, checkOpen, (wake) => this.ticks.subscribe(wake), options).catch((error: FactweaveError) => {
      const obstacle = error.code === 'timeout' && server && obstacleOf(server)
      throw obstacle ? new FactweaveError('timeout', `${error.message} ${obstacle}`) : error
    })
  }

  private read() {
    const { server, disk, written } = this
    const isOurs = (writer: number) => written.has(writer) || !server?.isForeign(writer)
    const live = server?.uploader ? 'connected' : server ? CONNECTIONS[server.connection.state] : 'local'
    return {
      connection: this.isClosed ? 'closed' : live,
      unsaved: disk?.count ?? 0,
      unsent: server ? server.outbox.count(isOurs) + this.recovery.unsent : 0,
      covered: server?.covered,
      coveredAt: server?.coveredAt,
      troubles: [disk?.failure, this.stall, server?.connection.error, server?.deferred],
    } satisfies Omit<Status, 'lastError'> & { troubles: unknown }
  }

  private welcomed({ actor, relay }: Welcome): void {
    const given = this.options.actor
    this.note.name(actor)
    if (!actor || (given && relay)) return
    this.writer.rename(actor)
    if (!given || given === actor) return
    const message = `This memory was opened as ${quote(given)}, but its token names ${quote(actor)}, who writes from now on.`
    this.report(new FactweaveError('forbidden', message))
  }

  private applied(applied: Applied): void {
    const { commits, origin } = applied
    if (origin === LOCAL) {
      this.clock.stamp(commits)
      for (const { writer, clock } of commits) this.written.set(writer, clock)
    } else if (origin === FROM_DISK && this.server?.welcome) {
      for (const commit of commits) if (this.server.outbox.lacks(commit)) this.clock.redate(commit.records)
    }
    this.disk?.applied(applied)
    this.server?.applied(applied)
    this.refusals.applied(applied)
    if (applied.removed.length) this.guard(applied)
    this.changed()
  }

  private guard(applied: Applied): void {
    const { server, writer } = this
    guardOwnWrites(this.ledger, applied, {
      writer,
      // Whoever used this device before is not spoken for.
      mayReissue: ({ actor }) => actor === undefined || actor === writer.author.actor,
      isUnsent: (record) => !!server && !covers(server.outbox.vector, record),
      isAlone: !server || server.isFirstRelease,
    })
  }

  private report(error: FactweaveError): void {
    this.board.report(error)
    this.changed()
  }

  /** All that happens in one task is saved, sent and announced together, with no timer in the way. */
  private changed(): void {
    if (this.isDue) return
    this.isDue = true
    Promise.resolve().then(() => {
      this.isDue = false
      this.server?.flush()
      this.disk?.flush()
      this.ticks.emit()
      this.board.announce()
    })
  }
}

export function linkOf(memory: { readonly space: string }): DeviceLink {
  const { link } = replicaOf(memory)
  return link instanceof DeviceLink
    ? link
    : fail('invalid_argument', 'Expected a memory from openMemory, not one that a server opened in process.')
}
