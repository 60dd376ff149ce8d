import {
  type Applied,
  type Ask,
  asError,
  type Fetcher,
  type Found,
  fetchRanges,
  type Ledger,
  mayElide,
  type SyncState,
  type Unsubscribe,
  type WaitOptions,
} from '../../core/index.js'
import type { Platform } from '../platform.js'
import type { ServerSync } from '../sync/server-sync.js'
import { unreachable } from './asks.js'
import { fitToBudget, sizeOf } from './budget.js'
import type { Policy } from './policy.js'
import { fetchRecent } from './recent.js'

export interface DeviceHistoryOptions {
  state: SyncState
  server: ServerSync | undefined
  platform: Platform
  /** Undefined on a device that is to hold all history. */
  policy: Policy | undefined
  hasDisk: boolean
  changed(): void
}

/** History is unloaded only once nothing has been asked for or used for this long. */
const QUIET_MS = 5000
/** A socket that ends fails whatever was being fetched in the background, and the next one starts it again. */
const INTERRUPTIONS = ['not_loaded', 'closed']

/** Decides which history a device holds: what is asked for, and all of it or what its policy says. */
export class DeviceHistory {
  /** Counts the fetches that `sync()` waits for. */
  private awaited = 0
  private socket: unknown
  /** Set from when clocks are elided until the background fetches have begun. */
  private isStale = false
  private wasInterrupted = false
  /** No less than the size of the history that is held. */
  private heldBytes = 0
  private openAsks = 0
  private isStopped = false
  private cancelTrim: Unsubscribe | undefined
  private readonly usedTopics = new Set<string>()
  private readonly refreshers = new Set<() => Promise<void>>()
  private readonly options: DeviceHistoryOptions
  private readonly ledger: Ledger
  private readonly fetcher: Fetcher

  constructor(options: DeviceHistoryOptions) {
    this.options = options
    this.ledger = options.state.ledger
    this.fetcher = { ledger: this.ledger, link: this }
    // Another handle may have stored elisions, whatever this one's option.
    this.ledger.mayElide = true
  }

  get isPartial(): boolean {
    return this.ledger.elided > 0 || (!!this.options.policy && !!this.options.server)
  }

  get isFetching(): boolean {
    return this.awaited > 0
  }

  async ask(ask: Ask, options?: WaitOptions): Promise<Found | undefined> {
    const { server, state } = this.options
    if (!server) throw unreachable()
    const [check, end] = server.asks.begin(ask, () => !!server.uploader && !!server.welcome?.answers)
    // The first release answers no question, and sends all that it has.
    const isWhole = () => !!server.uploader && (server.welcome?.answers ? !this.ledger.elided : !server.isFilling)
    this.openAsks++
    try {
      return (await state.wait('history from the server', () => (isWhole() ? false : check()), options)) || undefined
    } finally {
      end()
      this.openAsks--
      this.trimLater()
    }
  }

  onStale(refresh: () => Promise<void>): Unsubscribe {
    this.refreshers.add(refresh)
    return () => this.refreshers.delete(refresh)
  }

  used(topic: string): void {
    this.usedTopics.delete(topic)
    this.usedTopics.add(topic)
    this.trimLater()
  }

  applied({ commits, loaded, unloaded, revived, origin }: Applied): void {
    this.isStale ||= commits.some(({ elided }) => elided) || (unloaded.length > 0 && origin !== this)
    if (!this.options.policy) return
    const records = [...commits, ...loaded].flatMap(({ records }) => records).concat(revived)
    this.heldBytes += sizeOf(records.filter(mayElide))
    if (!this.cancelTrim) this.trimLater()
  }

  /** Starts whatever is due. */
  flush(): void {
    const { server, policy, hasDisk } = this.options
    if (!server?.uploader || server.awaitsRevival || this.isStopped) return
    if (this.socket !== server.uploader) {
      this.socket = server.uploader
      this.isStale ||= this.wasInterrupted || server.isFilling
      this.wasInterrupted = false
      this.trimLater()
    }
    if (!this.isStale) return
    this.isStale = false
    if (!server.welcome?.answers) return
    if (!policy) {
      if (this.ledger.elided || server.isFilling) this.run(() => this.fetchAll(server), true)
    } else if (this.ledger.elided) {
      for (const refresh of this.refreshers) this.run(refresh, true)
      if (hasDisk && policy.threads) this.run(() => fetchRecent(this.fetcher, policy), false)
    }
  }

  stop(): void {
    this.isStopped = true
    this.cancelTrim?.()
  }

  private async fetchAll(server: ServerSync): Promise<void> {
    const { uploader } = server
    await fetchRanges(this.fetcher, this.ledger.elidedIn(), { timeoutMs: Number.POSITIVE_INFINITY }).finally(() => {
      if (uploader === server.uploader) server.filled()
    })
  }

  private async run(fetch: () => Promise<void>, isAwaited: boolean): Promise<void> {
    this.awaited += Number(isAwaited)
    await fetch().catch((cause) => {
      const error = asError(cause, 'connection_failed', 'History could not be fetched')
      if (INTERRUPTIONS.includes(error.code)) this.wasInterrupted = true
      else this.ledger.report(error)
    })
    this.awaited -= Number(isAwaited)
    this.options.changed()
  }

  private trimLater(): void {
    const { policy, platform } = this.options
    if (!policy || this.heldBytes <= policy.bytes || this.isStopped) return
    // Work that never pauses must not put it off for good.
    if (this.cancelTrim && this.heldBytes > 2 * policy.bytes) return
    this.cancelTrim?.()
    this.cancelTrim = platform.after(QUIET_MS, () => this.trim(policy), true)
  }

  /** Waits until nothing is unsent: if a prune crosses an unsent message, its device must bring the thread back. */
  private trim({ bytes }: Policy): void {
    const { server, state } = this.options
    this.cancelTrim = undefined
    if (!server?.uploader || !server.welcome?.answers) return
    if (this.openAsks || !server.isSettled || state.status.unsent) {
      this.trimLater()
      return
    }
    const { keptBytes, excess } = fitToBudget(this.ledger, bytes, {
      used: [...this.usedTopics],
      isUnsent: state.isUnsent,
    })
    if (excess.length) this.ledger.unload(excess, this)
    // What has to stay is looked at again only with the next record.
    this.heldBytes = Math.min(keptBytes, bytes)
  }
}
