import { setImmediate } from 'node:timers/promises'
import {
  type Ask,
  type Commit,
  chunkCommits,
  Emitter,
  elide,
  encodeDated,
  type Found,
  fail,
  findIn,
  HISTORY_TYPES,
  joinRanges,
  type Ledger,
  mayElide,
  QUERY_LIMIT,
  type Range,
} from '../../core/index.js'
import type { Room } from '../room/room.js'

export const FROM_ROOM = Symbol('room')

const SLICE_BYTES = 128 * 1024
/** After an answer this long, other work gets a turn before the asker reads it. */
const MANY_PIECES = 200

/** The history that a handle relies on. */
export class Need {
  isWhole = false
  readonly topics = new Set<string>()
}

const clocksIn = (ranges: readonly Range[]) => ranges.reduce((sum, [, , length]) => sum + length, 0)

/** Fills a ledger from a room, with as much of its history as the open handles need. */
export class Loader {
  /** Tells that clocks have become elided, so that what was fetched may no longer be all there is. */
  readonly elisions: Emitter<void>
  private readonly room: Room
  private readonly ledger: Ledger
  private readonly needs = new Set<Need>()
  /** What closed handles needed since the last sweep. The next request is likely to need it too. */
  private recent = new Need()
  /** What the room sent as elided while the ledger had to be whole. What follows these clocks waits for them. */
  private gaps: Range[] = []
  private slices: Commit[][] | undefined
  private filling: Promise<void> | undefined
  private loading: Promise<void> | undefined

  constructor(room: Room, ledger: Ledger) {
    this.room = room
    this.ledger = ledger
    this.elisions = new Emitter(ledger.report)
  }

  get hasGaps(): boolean {
    return this.gaps.length > 0
  }

  private get isWhole(): boolean {
    for (const need of this.needs) if (need.isWhole) return true
    return false
  }

  hold(need: Need): void {
    this.needs.add(need)
  }

  release(need: Need): void {
    if (!this.needs.delete(need)) return
    this.recent.isWhole ||= need.isWhole
    for (const topic of need.topics) this.recent.topics.add(topic)
  }

  /** Takes in one slice of what the room had at the first call. False once no more than one is left, for `catchUp`. */
  takeSlice(): boolean {
    this.slices ??= chunkCommits(this.lacking(), SLICE_BYTES).slice(0, -1)
    const slice = this.slices.shift()
    if (slice) this.take(slice, true)
    return !!slice
  }

  /** Takes in all that the room has and the ledger lacks. History is left for `loadAll` and `ask`. */
  catchUp(isFirst: boolean): void {
    this.gaps = []
    this.take(this.lacking(), isFirst)
  }

  take(commits: readonly Commit[], isFirst = false): void {
    if (!commits.length) return
    const elided = commits.flatMap((commit) => commit.elided ?? [])
    // A handle that has all history must never see a clock elided.
    const mayElide = !elided.length || isFirst || !this.isWhole
    if (!mayElide) this.gaps = joinRanges(this.gaps.concat(elided))
    this.merge(commits, mayElide)
    if (mayElide && elided.length) this.elisions.emit()
  }

  fillGaps(): Promise<void> {
    this.filling ??= this.fetch(() => {
      this.gaps = this.gaps.flatMap(([writer, clock, length]): Range[] => {
        const from = Math.max(clock, this.ledger.clockOf(writer))
        return from < clock + length ? [[writer, from, clock + length - from]] : []
      })
      return this.gaps
    }).finally(() => {
      this.filling = undefined
    })
    return this.filling
  }

  /** Call it while a need for all history is held. */
  async loadAll(): Promise<void> {
    while (this.ledger.elided && this.isWhole) {
      this.loading ??= this.fetch(() => (this.isWhole ? this.ledger.elidedIn() : [])).finally(() => {
        this.loading = undefined
      })
      await this.loading
    }
  }

  async ask(ask: Ask, { topics }: Need): Promise<Found> {
    const { ledger } = this
    const { query, ranges = [] } = ask
    if (query?.of === 'topic') topics.add(query.topic)
    const isAtHand = !ledger.elided
    const isLookUp = query && query.of !== 'words' && query.of !== 'near'
    const found = isAtHand && isLookUp ? findIn(ledger, query) : await this.askRoom(ask)
    const records = [...found.ids.map((id) => ledger.get(id)), ...ranges.flatMap((range) => ledger.within(range))]
    for (const record of records) if (record) topics.add(record.topic)
    return found
  }

  /** Unloads the history that no handle has needed since the last sweep. Call it only when the store has all of it. */
  sweep(): void {
    const { ledger } = this
    const needs = [...this.needs, this.recent]
    this.recent = new Need()
    if (needs.some(({ isWhole }) => isWhole)) return
    const needed = new Set(needs.flatMap(({ topics }) => [...topics]))
    const spare = [...HISTORY_TYPES]
      .flatMap((type) => [...ledger.topics(type)])
      .flatMap(([topic, records]) => (needed.has(topic) ? [] : records.filter(mayElide)))
    if (!spare.length) return
    ledger.unload(spare, FROM_ROOM)
    this.elisions.emit()
  }

  private lacking(): Commit[] {
    return this.room.ledger.since(this.ledger.vector()).map((commit) => elide(commit))
  }

  private merge(commits: readonly Commit[], mayElide: boolean): void {
    this.ledger.mayElide = mayElide
    this.ledger.merge([encodeDated(commits)], FROM_ROOM)
    this.ledger.mayElide = false
    // This brings the index of subjects up to date. Left to the first erasure, all of it would be built in one go.
    this.ledger.inBuckets([])
  }

  private async askRoom(ask: Ask): Promise<Found> {
    const wanted = this.ledger.elidedIn(ask.ranges ?? [])
    const { found, pieces } = await this.room.ask(ask)
    if (pieces.length) this.merge(pieces, false)
    if (wanted.length && clocksIn(this.ledger.elidedIn(wanted)) === clocksIn(wanted)) failLost()
    if (pieces.length > MANY_PIECES) await setImmediate()
    return found
  }

  /** Asks for one slice after another, and lets other work run between them. */
  private async fetch(missing: () => readonly Range[]): Promise<void> {
    for (let left = missing(); left.length; ) {
      const { pieces } = await this.room.ask({ ranges: left.slice(0, QUERY_LIMIT) })
      if (pieces.length) this.merge(pieces, false)
      const before = clocksIn(left)
      left = missing()
      if (!pieces.length && clocksIn(left) === before) failLost()
      if (left.length) await setImmediate()
    }
  }
}

function failLost(): never {
  fail('not_loaded', 'The store was restored, and no longer has that part of the history. Open the memory again.')
}
