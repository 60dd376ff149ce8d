import { fail, getOrAdd } from '../../core/index.js'
import { deletedError, isDeleted } from '../store/marks.js'
import type { Services } from '../store/services.js'
import type { News, SpaceReader, StoreIndex, Written } from '../store/store-index.js'
import { Cutter, catchUp, isBehind } from './catch-up.js'
import { readCore, readTombstones } from './checkpoint.js'
import { apply } from './effects.js'
import { find } from './postings.js'
import { readRanges } from './spans.js'
import { type Space, save, spaceIn } from './state.js'
import type { Tables, Transact } from './tables.js'
import { revokedAmong } from './turn-rows.js'

const READ_BYTES = 1024 * 1024
/** A follower that lacks more than this is given the core. */
const NEWS_BYTES = 4 * 1024 * 1024
const NEWS_ENTRIES = 4096

async function updatesAfter(space: Space, afterSeq: number): Promise<Uint8Array[] | undefined> {
  const { tables, state, seq } = space
  if (afterSeq < state.folded) {
    const sizes = await tables.log.sizes(afterSeq, NEWS_ENTRIES)
    if (sizes.length === NEWS_ENTRIES || sizes.reduce((sum, [, bytes]) => sum + bytes, 0) > NEWS_BYTES) return undefined
  }
  const updates = (await tables.log.between(afterSeq, seq)).map(([, data]) => data)
  return afterSeq < state.revised ? [...updates, await readTombstones(space)] : updates
}

async function newsOf(space: Space, afterSeq: number): Promise<News> {
  const { tables, state, seq } = space
  const { epoch, restoredAt, life } = tables.head
  const after = afterSeq <= 0 ? undefined : afterSeq < seq ? await updatesAfter(space, afterSeq) : []
  return { epoch, restoredAt, life, seq, bytes: state.bytes, isCore: !after, updates: after ?? (await readCore(space)) }
}

type Use = <T>(work: (space: Space) => Promise<T>) => Promise<T>

const readerOver = (use: Use): SpaceReader => ({
  find: (query) => use(({ tables }) => find(tables, query)),
  read: (ranges, maxBytes = READ_BYTES) => use((space) => readRanges(space, ranges, maxBytes)),
  revoked: (leases) => use(({ tables }) => revokedAmong(tables.rows, leases)),
})

/** What became of one transaction. It did not get to its work if the index was behind. */
type Outcome<T> = { readonly value: T } | { readonly error: unknown } | undefined

/** The index of any store that can give `Tables`. */
export function logIndex(transact: Transact, services: Services): StoreIndex {
  const migrations = new Map<string, Promise<void>>()

  /** Reads a long entry and finds the place to go on from, holding no lock. */
  async function cutterFor(name: string, seq: number): Promise<Cutter | undefined> {
    const read = async (tables: Tables) => ({ space: spaceIn(tables), stored: await tables.log.get([seq]) })
    const { space, stored } = await transact(name, false, read, (found) => found)
    const cutter = stored[0] && new Cutter(space.tables, ...stored[0])
    await cutter?.pieceAt(space.state.move?.pieces ?? 0, space.tables.breathe)
    return cutter
  }

  /** Steps until the index is nearly up to date. Each step is a transaction. */
  async function migrate(name: string): Promise<void> {
    let cutter: Cutter | undefined
    const step = async (tables: Tables) => {
      const space = spaceIn(tables)
      const longEntry = isBehind(space) ? await catchUp(space, cutter) : undefined
      return { longEntry, isDone: !isBehind(space), isCutting: !!space.state.move }
    }
    for (;;) {
      const { longEntry, isDone, isCutting } = await transact(name, true, step, (result) => result)
      if (isDone) return
      if (longEntry || !isCutting) cutter = undefined
      if (longEntry) cutter = await cutterFor(name, longEntry)
    }
  }

  /** Runs both steps on a space whose index is up to date. Only a write has a second step that may change it. */
  async function run<Prepared, Result>(
    name: string,
    writes: boolean,
    prepare: (space: Space) => Promise<Prepared>,
    finish: (prepared: Prepared, space: Space) => Outcome<Result> | Promise<Outcome<Result>>,
  ): Promise<Result> {
    for (let locks = writes; ; locks = true) {
      const outcome = await transact(
        name,
        locks,
        async (tables) => {
          if (isDeleted(tables.head.life)) return { error: deletedError() }
          const space = spaceIn(tables)
          // In the same transaction as the work, so that a busy node of the first release cannot keep it waiting.
          if (locks && isBehind(space) && !migrations.has(name)) await catchUp(space, undefined)
          return isBehind(space) ? undefined : { space, prepared: await prepare(space) }
        },
        (ready) => (ready?.space ? finish(ready.prepared, ready.space) : ready),
      )
      if (outcome && 'error' in outcome) throw outcome.error
      if (outcome) return outcome.value
      if (locks) await getOrAdd(migrations, name, () => migrate(name).finally(() => migrations.delete(name)))
    }
  }

  const reading =
    (name: string): Use =>
    (work) =>
      run(name, false, work, (value) => ({ value }))

  return {
    follow: (name, afterSeq) => reading(name)((space) => newsOf(space, afterSeq)),
    reader: (name) => readerOver(reading(name)),
    services,
    rows: (name, writes, work) =>
      run(
        name,
        writes,
        async () => {},
        async (_, space) => {
          if (!space.seq) return { value: undefined }
          if (writes) await save(space)
          return { value: await work(space.tables.rows) }
        },
      ),
    write: (name, afterSeq, decide) =>
      run(
        name,
        true,
        (space) => newsOf(space, afterSeq),
        async (news, space): Promise<Outcome<Written>> => {
          let isOpen = true
          const reader = readerOver(async (work) =>
            isOpen ? work(space) : fail('closed', "A write's reader ends with its decision."),
          )
          let effects: Awaited<ReturnType<typeof decide>>
          try {
            effects = await decide(news, reader)
          } catch (error) {
            return { error }
          } finally {
            isOpen = false
          }
          if (effects) await apply(space, effects)
          return { value: { seq: space.seq, bytes: space.state.bytes } }
        },
      ),
  }
}
