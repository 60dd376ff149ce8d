import { fail, isObject } from '../../core/index.js'
import type { Turn } from '../types.js'

export interface UsageReport {
  /** As the provider counted them, cached ones included. */
  readonly inputTokens: number
  readonly cachedTokens: number
  /** The turn's repeated prefix, scaled to the provider's count so that our estimate's bias drops out. */
  readonly expectedTokens: number
  /** `cold`: nothing was expected. `too_short`: the prefix is under the provider's minimum. */
  readonly verdict: 'hit' | 'partial' | 'miss' | 'cold' | 'too_short'
  readonly message: string
}

export interface UsageOptions {
  /** The usage of the thread's previous request, which makes the expected count exact. */
  previous?: unknown
  /** The model's smallest cacheable prefix. Default 1,024. */
  minimumTokens?: number | undefined
}

/** The common minimum. Models differ, from 512 to 4,096. */
const DEFAULT_MINIMUM = 1024
/** A hit may fall short by this much: counts are scaled, and some providers match in steps of 128 tokens. */
const TOLERANCE = 0.85
const STEP = 128

/** For each provider: the fields that add up to the input, and the field of the cached part. */
const SHAPES: readonly (readonly [input: readonly string[], cached: string])[] = [
  [['prompt_tokens'], 'prompt_tokens_details.cached_tokens'],
  [['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'], 'cache_read_input_tokens'],
  [['input_tokens'], 'input_tokens_details.cached_tokens'],
  [['promptTokenCount'], 'cachedContentTokenCount'],
  [['inputTokens'], 'inputTokenDetails.cacheReadTokens'],
  [['prompt_n', 'cache_n'], 'cache_n'],
]

function countsOf(usage: unknown): { input: number; cached: number } {
  const read = (path: string) => {
    const value = path.split('.').reduce((node, name) => (isObject(node) ? node[name] : undefined), usage)
    return typeof value === 'number' ? value : undefined
  }
  const fitting = SHAPES.filter(([input]) => read(input[0] as string) !== undefined)
  const shape = fitting.find(([, cached]) => read(cached) !== undefined) ?? fitting[0]
  if (!shape)
    fail('invalid_argument', "Expected a response's `usage`, Gemini's `usageMetadata` or llama.cpp's `timings`.")
  return { input: shape[0].reduce((sum, path) => sum + (read(path) ?? 0), 0), cached: read(shape[1]) ?? 0 }
}

const CAUSES =
  'The entry may have expired, or the model, the tools or an earlier message changed after prepare: try explainMiss on the two bodies.'

/** Holds what a provider says it read from its cache against what the turn expected. */
export function compareUsage(
  turn: Pick<Turn, 'tokens' | 'rebase'>,
  usage: unknown,
  { minimumTokens = DEFAULT_MINIMUM, previous }: UsageOptions = {},
): UsageReport {
  const { input, cached } = countsOf(usage)
  const scaled = Math.round((input * turn.tokens.cached) / Math.max(1, turn.tokens.total))
  const expected = previous && scaled && !turn.rebase ? countsOf(previous).input : scaled
  const report = (verdict: UsageReport['verdict'], detail: string): UsageReport => ({
    inputTokens: input,
    cachedTokens: cached,
    expectedTokens: expected,
    verdict,
    message:
      `${cached} of ${input} input tokens came from the cache; about ${expected} were expected. ${detail}`.trim(),
  })
  const rebase = turn.rebase ? `The turn is a rebase (${turn.rebase}).` : ''
  if (cached > 0) return cached + STEP >= expected * TOLERANCE ? report('hit', rebase) : report('partial', CAUSES)
  if (!expected) return report('cold', rebase || 'It is the first turn of its thread.')
  return expected < minimumTokens
    ? report('too_short', `Providers cache nothing under about ${minimumTokens} tokens.`)
    : report('miss', CAUSES)
}
