import { setTimeout as sleep } from 'node:timers/promises'
import { counter, defineSchema, FactweaveError, type Replica, randomText, rangesOf, replicaOf } from '../core/index.js'
import { notify } from './output.js'
import { openSynced, type RemoteFlags } from './remote.js'
import { closing } from './stores.js'

export interface ProbeOptions extends RemoteFlags {
  readerUrl?: string | undefined
  count: number
  /** Milliseconds, as is `timeout`. */
  interval: number
  keep?: boolean | undefined
}

export type Percentiles = Record<'p50' | 'p90' | 'p99' | 'max', number>

export interface ProbeResult {
  writes: number
  /** Writes that the server acknowledged, and that the reader did not get in time. */
  missed: number
  propagationMs: Percentiles | undefined
  acknowledgementMs: Percentiles | undefined
}

/** Keeps the probe's writes out of the space's facts, prompts and counters. */
const SCOPE = 'factweave:probe'
const schema = defineSchema({ '*': counter() })

/** By nearest rank, so each figure is a delay that occurred. */
export function percentilesOf(delays: readonly number[]): Percentiles | undefined {
  const sorted = [...delays].sort((a, b) => a - b)
  const at = (percent: number) => Math.round((sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? 0) * 100) / 100
  return sorted.length ? { p50: at(50), p90: at(90), p99: at(99), max: at(100) } : undefined
}

/** Writes on a schedule, without waiting for answers, so that a stall shows in every write that it delays. */
async function measure(writer: Replica, reader: Replica, key: string, options: ProbeOptions): Promise<ProbeResult> {
  const { count, interval, timeout: timeoutMs } = options
  const sentAt: number[] = []
  const arrived: number[] = []
  const acknowledged: number[] = []
  const errors: unknown[] = []
  reader.subscribe(() => {
    const now = performance.now()
    for (const start of sentAt.slice(arrived.length, reader.claims(key).length)) arrived.push(now - start)
  })
  const receipts: Promise<unknown>[] = []
  while (sentAt.length < count && !errors.length) {
    const start = performance.now()
    sentAt.push(start)
    const receipt = writer.commit((draft) => draft.increment(key))
    receipts.push(
      receipt.synced({ timeoutMs }).then(
        () => acknowledged.push(performance.now() - start),
        (error) => errors.push(error),
      ),
    )
    await sleep(interval)
  }
  await Promise.all(receipts)
  if (errors.length) throw errors[0]
  // Running out of time here is a result, which `missed` reports.
  await reader.waitFor('the writes', () => arrived.length === count || undefined, { timeoutMs }).catch(() => {})
  const missed = count - arrived.length
  return {
    writes: count,
    missed,
    propagationMs: percentilesOf(arrived),
    acknowledgementMs: percentilesOf(acknowledged),
  }
}

async function cleanUp(writer: Replica, key: string, timeoutMs: number): Promise<void> {
  try {
    await writer
      .commit((draft) => draft.record('prune', { ranges: rangesOf(writer.claims(key)) }))
      .synced({ timeoutMs })
  } catch (error) {
    if (!(error instanceof FactweaveError)) throw error
    notify(`The probe's writes stay in the space. ${error.message}`)
  }
}

export async function probe(options: ProbeOptions): Promise<ProbeResult> {
  const key = randomText()
  const open = (url: string, session: string) =>
    openSynced({ ...options, url }, { schema, session, source: 'inferred' })
  return closing(await open(options.url, 'probe-writer'), async (writing) =>
    closing(await open(options.readerUrl ?? options.url, 'probe-reader'), async (reading) => {
      const writer = replicaOf(writing).scoped(SCOPE, schema)
      const result = await measure(writer, replicaOf(reading).scoped(SCOPE, schema), key, options)
      if (!options.keep) await cleanUp(writer, key, options.timeout)
      return result
    }),
  )
}
