import type { AnyMemory } from '../../core/index.js'
import {
  assertNotRefused,
  awaitDemand,
  checkSpelling,
  type DemandOptions,
  demandOf,
  fail,
  fetchCommits,
  replicaOf,
  type Status,
} from '../../core/index.js'
import { type CountTokens, checkBudget, counterOf, EVERY_KEY, keysLeftOut } from '../../prompt/index.js'
import {
  BRIEF_WAIT_MS,
  checkQuery,
  type Embed,
  type Findable,
  isConsolidated,
  search,
  searchSpace,
} from '../search/index.js'
import { compose } from './compose.js'
import { latestCommit, writtenBy } from './written.js'

export interface PackOptions extends DemandOptions {
  /** What matches it claims the budget first. */
  query?: string | undefined
  /** The most tokens that the text may take. Default: no limit. */
  tokenBudget?: number | undefined
  /** Default: `estimateTokens`. */
  countTokens?: CountTokens | undefined
  /** Keys for which it returns false stay out of the text, even if `after` names a write to them. */
  filter?: ((key: string) => boolean) | undefined
  /** As for `search`. */
  embed?: Embed | undefined
}

export interface Pack {
  /** Facts and raw notes, escaped, for a prompt. */
  readonly text: string
  readonly tokens: number
  /** The text was made from all that the server had committed up to here. 0 if no server has confirmed anything. */
  readonly coveredSeq: number
  /** The epoch of `coveredSeq`. */
  readonly epoch: string | undefined
  /**
   * How long ago the server last confirmed that this replica lacked nothing. It grows while offline.
   * It is 0 for a memory with no server, and Infinity for one whose server has never answered.
   */
  readonly freshnessLagMs: number
  /** The view that was read. Give it as `basedOn` to the writes that come of this pack. */
  readonly version: string
  /** The keys that the budget or the filter left out, or that show only in part, sorted. `search` still finds them. */
  readonly omitted: readonly string[]
}

/** A message may say what has since been corrected, as may a consolidated note, so neither is a candidate. */
const KINDS = ['fact', 'document', 'note'] as const
const MOST_HITS = 200
/** A commit of more records is an import, which should not push out the hits. */
const FEW = 16

function lagOf({ connection, coveredAt }: Status, now: number): number {
  if (connection === 'local') return 0
  return coveredAt === undefined ? Number.POSITIVE_INFINITY : Math.max(0, now - coveredAt)
}

/** Memory as text for one model call. It waits, 10 s by default, for the writes demanded, and fails rather than lack one. */
export async function pack(memory: AnyMemory, options: PackOptions = {}): Promise<Pack> {
  const replica = replicaOf(memory)
  if (typeof options !== 'object' || !options) fail('invalid_argument', 'Give the options as an object: { query }.')
  checkSpelling(options, ['after', 'minSeq', 'query', 'tokenBudget', 'countTokens', 'filter', 'embed', 'timeoutMs'])
  const { query = '', filter: admits = EVERY_KEY, embed, signal, timeoutMs } = options
  if (typeof admits !== 'function') fail('invalid_argument', 'filter must be a function.')
  const budget = checkBudget(options.tokenBudget)
  const count = counterOf(options.countTokens)
  const demand = demandOf(options)
  checkQuery(query)
  await awaitDemand(replica, demand, options)

  const { ledger, link } = replica
  const filter = (found: Findable) => (found.kind === 'note' ? !isConsolidated(replica, found) : admits(found.key))
  // Where everything fits there is nothing to rank.
  const limit = budget === Number.POSITIVE_INFINITY ? 0 : MOST_HITS
  const searching = { limit, kinds: KINDS, filter, embed, signal, timeoutMs }
  // How rare a word is depends on the messages too, which only the server can count.
  const found = link.isPartial
    ? searchSpace(replica, query, searching, Math.min(timeoutMs ?? BRIEF_WAIT_MS, BRIEF_WAIT_MS)).then(
        ({ hits }) => hits,
      )
    : search(memory, query, searching)
  const hits = Array.isArray(found) ? found : await found

  // A demanded message is shown too.
  await fetchCommits(replica, demand.commits, { signal, timeoutMs })

  assertNotRefused(replica, demand)
  const view = replica.pin()
  const { status } = link
  const admitted = (commits: readonly string[]) =>
    writtenBy(view, commits).filter(({ type, key }) => type !== 'claim' || admits(key))
  // A replica cannot tell which write a seq stands for. The latest is the likeliest.
  const preferred = admitted(demand.seq && !demand.commits.length ? latestCommit(ledger) : [])
  const wanted = {
    demanded: admitted(demand.commits),
    preferred: preferred.length > FEW ? [] : preferred,
    hits,
    admits,
  }
  const { text, tokens, showsWhole } = compose(view, wanted, budget, count)
  let omitted: string[] | undefined
  return {
    text,
    tokens,
    coveredSeq: status.covered?.seq ?? 0,
    epoch: status.covered?.epoch,
    freshnessLagMs: lagOf(status, view.asOf),
    version: view.version,
    get omitted() {
      omitted ??= keysLeftOut(view, showsWhole)
      return omitted
    },
  }
}
