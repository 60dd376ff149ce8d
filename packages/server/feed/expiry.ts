import { asError, checkFields, closing, type FactweaveError, fail, type WaitOptions } from '../../core/index.js'
import type { Hub } from '../hub.js'
import { type Feed, FeedRunner } from './feed-runner.js'
import { openSpace } from './open-space.js'

/** Each is an age in milliseconds, for the cut-off of `prune` that has the same name. What has none is kept. */
export interface ExpiryPolicy {
  /** Claims that have been replaced. No value changes. */
  claimsAfterMs?: number | undefined
  /** Notes that have been consolidated. */
  notesAfterMs?: number | undefined
  /** The journals of threads that have been idle for this long. */
  journalsAfterMs?: number | undefined
  /** Whole threads that have been idle for this long. */
  threadsAfterMs?: number | undefined
}

/** One policy for all, or one for each space. A space that has none is left alone. */
export type ExpiryRule =
  ExpiryPolicy | ((space: string) => ExpiryPolicy | undefined | Promise<ExpiryPolicy | undefined>)

/** What went from one space, or would in a dry run. */
export interface Expired {
  readonly space: string
  /** How many records, by type. */
  readonly records: Readonly<Record<string, number>>
  /** The URLs of their attachments. What they lead to is the app's to delete. */
  readonly urls: readonly string[]
}

export interface ExpireOptions {
  /** How often each space is looked at, by any one node. Default: a day. */
  everyMs?: number | undefined
  /** Hears of each space that has lost something, once that is stored. */
  onExpired?: ((expired: Expired) => unknown) | undefined
}

export interface ExpireNowOptions extends Pick<WaitOptions, 'signal'> {
  /** Reports what would go, and changes nothing. */
  dryRun?: boolean | undefined
}

export interface ExpiryReport {
  /** How many spaces the store has. */
  readonly spaces: number
  readonly expired: readonly Expired[]
  /** One space's failure stops no other. */
  readonly failed: readonly { readonly space: string; readonly error: FactweaveError }[]
}

const AGES = ['claimsAfterMs', 'notesAfterMs', 'journalsAfterMs', 'threadsAfterMs'] as const
const FEED = 'factweave:expiry'
const DAY_MS = 86_400_000
const LEAST_EVERY_MS = 1000
/** Both for a dead node's spaces to be free again, and between two looks for those that are due. */
const PATIENCE_MS = 60_000
/** To prune threads, a space's whole history is loaded. */
const CONCURRENCY = 2
const LOAD_MS = 600_000

function checkPolicy(policy: ExpiryPolicy): ExpiryPolicy {
  checkFields(policy, AGES, 'An expiry policy')
  const given = AGES.filter((name) => policy[name] !== undefined)
  if (!given.length) fail('invalid_argument', `An expiry policy needs at least one of ${AGES.join(', ')}.`)
  for (const name of given) {
    const ms = policy[name] as number
    if (!(Number.isFinite(ms) && ms > 0)) fail('invalid_argument', `${name} is ${ms}; give more than 0 milliseconds.`)
  }
  return policy
}

/** Undefined if nothing is old enough. */
async function expireSpace(
  hub: Hub,
  space: string,
  rule: ExpiryRule,
  { dryRun, signal }: ExpireNowOptions,
): Promise<Expired | undefined> {
  const policy = typeof rule === 'function' ? await rule(space) : rule
  if (policy === undefined) return undefined
  const now = hub.clock.now()
  const before = (name: (typeof AGES)[number]) => policy[name] && Math.max(0, Math.floor(now - policy[name]))
  checkPolicy(policy)
  const cutOffs = {
    claimsBefore: before('claimsAfterMs'),
    notesBefore: before('notesAfterMs'),
    journalsBefore: before('journalsAfterMs'),
    threadsBefore: before('threadsAfterMs'),
  }
  const { prune } = await import('../../agent/retention/prune.js')
  return closing(await openSpace(hub, space, { actor: FEED }), async (memory) => {
    const { receipt, records, urls } = await prune(memory, cutOffs, { dryRun, signal, timeoutMs: LOAD_MS })
    await receipt?.synced()
    return Object.keys(records).length ? { space, records, urls } : undefined
  })
}

/** One pass over every space, on this node. */
export async function expireNow(hub: Hub, rule: ExpiryRule, options: ExpireNowOptions = {}): Promise<ExpiryReport> {
  hub.assertOpen()
  checkFields(options, ['dryRun', 'signal'], "expireNow()'s options")
  if (typeof rule !== 'function') checkPolicy(rule)
  const spaces = (await hub.store.spaces()).sort()
  const expired: Expired[] = []
  const failed: ExpiryReport['failed'][number][] = []
  for (const space of spaces) {
    if (options.signal?.aborted) break
    hub.assertOpen()
    try {
      const one = await expireSpace(hub, space, rule, options)
      if (one) expired.push(one)
    } catch (cause) {
      const error = asError(cause, 'callback_failed', 'The policy threw')
      if (!(await hub.lives.isDeleted(space))) failed.push({ space, error })
    }
  }
  if (options.signal?.aborted) fail('aborted', 'The expiry was aborted. What had gone by then stays gone.')
  return { spaces: spaces.length, expired, failed }
}

/** A feed in which each space rests for a period after its turn. The store keeps that, so restarts and nodes share it. */
export function expire(hub: Hub, rule: ExpiryRule, options: ExpireOptions = {}): Feed {
  hub.assertOpen()
  const { everyMs = DAY_MS, onExpired } = checkFields(options, ['everyMs', 'onExpired'], "expire()'s options")
  if (typeof rule !== 'function') checkPolicy(rule)
  if (!(Number.isFinite(everyMs) && everyMs >= LEAST_EVERY_MS))
    fail('invalid_argument', `everyMs is ${everyMs}; give ${LEAST_EVERY_MS} or more milliseconds.`)
  if (onExpired !== undefined && typeof onExpired !== 'function')
    fail('invalid_argument', 'onExpired must be a function.')
  const runner = new FeedRunner(
    hub,
    FEED,
    async ({ space, signal, again }) => {
      const expired = await expireSpace(hub, space, rule, { signal })
      if (expired) await onExpired?.(expired)
      again(everyMs)
    },
    { concurrency: CONCURRENCY },
    { holdMs: PATIENCE_MS, pollMs: Math.min(PATIENCE_MS, everyMs / 4), rests: true },
  )
  // A write makes nothing due sooner, so none wakes it.
  hub.feeds.add({ signal: runner.signal, wake() {}, close: (wait) => runner.close(wait) })
  return runner
}
