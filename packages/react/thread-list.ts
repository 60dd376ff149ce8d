import { useMemo, useSyncExternalStore } from 'react'
import {
  type Applied,
  asError,
  checkObject,
  checkSpelling,
  type FactweaveError,
  LISTED_TYPES,
  type Replica,
  replicaOf,
  type StoredRecord,
  THREAD_INFO,
} from '../core/index.js'
import {
  checkPageQuery,
  describeThreads,
  heldPage,
  type ListedThread,
  type LoadThreadsOptions,
  loadPage,
  type Page,
  type PageQuery,
} from '../prompt/index.js'

export interface ThreadList {
  /** Every page so far. The same array until it changes. */
  readonly threads: readonly ListedThread[]
  readonly hasMore: boolean
  /** Adds a page. */
  loadMore(): void
  /** Whether the first page, or one that `loadMore` asked for, is on its way. */
  readonly isLoading: boolean
  /** No server has answered, so this is only what the device holds. */
  readonly mayBeIncomplete: boolean
  readonly error: FactweaveError | undefined
}

const UNOPENED: ThreadList = Object.freeze({
  threads: Object.freeze([]),
  hasMore: false,
  loadMore() {},
  isLoading: true,
  mayBeIncomplete: true,
  error: undefined,
})

const isListed = ({ type }: StoredRecord) => LISTED_TYPES.includes(type)

/** Shows what is held at once, and asks the server whenever that may not be the true list. */
class ListStore {
  private list = UNOPENED
  private limit: number
  private loaded: Page | undefined
  private loadedLimit = 0
  private error: FactweaveError | undefined
  private isAsking = false
  private isDue = false
  private listener: (() => void) | undefined
  private readonly replica: Replica
  private readonly first: PageQuery

  constructor(replica: Replica, first: PageQuery) {
    this.replica = replica
    this.first = first
    this.limit = first.limit
    this.show()
  }

  readonly get = () => this.list

  readonly subscribe = (listener: () => void) => {
    const { ledger, link } = this.replica
    let { connection } = link.status
    const stops = [
      ledger.subscribe((applied) => this.applied(applied)),
      link.onStatus((status) => {
        if (status.connection === connection) return
        connection = status.connection
        if (connection !== 'closed') void this.load()
      }),
    ]
    this.listener = listener
    void this.load()
    return () => {
      this.listener = undefined
      for (const stop of stops) stop()
    }
  }

  private readonly loadMore = () => {
    if (this.list.isLoading || !this.list.hasMore) return
    this.limit += this.first.limit
    void this.load()
  }

  private applied({ commits, removed, revived, loaded }: Applied): void {
    const added = commits.flatMap(({ records }) => records).filter(isListed)
    const shown = new Set(this.loaded?.threads.map(({ id }) => id))
    // A message only moves its thread up. Anything else may bring into the list a thread that is not held.
    const isInDoubt =
      added.some(({ type, topic }) => type === THREAD_INFO || !shown.has(topic)) ||
      removed.some(isListed) ||
      commits.some(({ elided }) => elided)
    const isFilled = revived.some(isListed) || loaded.some(({ records }) => records.some(isListed))
    if (isInDoubt) void this.load()
    else if (added.length || isFilled) this.show()
  }

  private async load(): Promise<void> {
    this.isDue = true
    this.show()
    if (this.isAsking) return
    this.isAsking = true
    while (this.isDue && this.listener) {
      const { limit } = this
      this.isDue = false
      try {
        this.loaded = await loadPage(this.replica, { ...this.first, limit })
        this.error = undefined
      } catch (cause) {
        this.error = asError(cause, 'not_loaded', 'Loading the threads failed')
      }
      this.loadedLimit = limit
      this.show()
    }
    this.isAsking = false
  }

  private show(): void {
    const { list, loaded, replica, limit, loadMore, error } = this
    const held = heldPage(replica, { ...this.first, limit })
    const threads = describeThreads(replica.ledger, held)
    const isSame = threads.length === list.threads.length && threads.every((one, at) => one === list.threads[at])
    const isAnswered = !!replica.link.isPartial && loaded?.mayBeIncomplete === false && !error
    const next: ThreadList = {
      threads: isSame ? list.threads : threads,
      hasMore: held.hasMore || (isAnswered && loaded.hasMore),
      loadMore,
      isLoading: !!replica.link.isPartial && this.loadedLimit < limit,
      mayBeIncomplete: held.mayBeIncomplete && !isAnswered,
      error,
    }
    if ((Object.keys(next) as (keyof ThreadList)[]).every((name) => next[name] === list[name])) return
    this.list = next
    this.listener?.()
  }
}

const NO_STORE = { get: () => UNOPENED, subscribe: () => () => {} }

/** A memory's threads, pinned first and then the most recent, `limit` at a time. It follows every device's changes. */
export function useThreads(
  memory: { readonly space: string } | undefined,
  options: Pick<LoadThreadsOptions, 'limit' | 'archived'> = {},
): ThreadList {
  checkSpelling(checkObject(options, "useThreads' options, such as { limit },"), ['limit', 'archived'])
  const { limit, archived } = checkPageQuery(options)
  const store = useMemo(
    () => (memory ? new ListStore(replicaOf(memory), { limit, archived }) : NO_STORE),
    [memory, limit, archived],
  )
  return useSyncExternalStore(store.subscribe, store.get, store.get)
}
