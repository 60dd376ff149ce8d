import { fail, quote } from '../../core/index.js'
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

interface Shape {
  /** The fields that add up to the input. The first must be there. */
  readonly input: readonly string[]
  /** The field of the cached part, under each name that it has. */
  readonly cached: readonly string[]
}

/** A field that is missing counts as 0, as some providers leave it out when nothing was cached. */
const SHAPES: readonly Shape[] = [
  // Chat Completions, with DeepSeek's, Moonshot's and Mistral's own names
  {
    input: ['prompt_tokens'],
    cached: [
      'prompt_tokens_details.cached_tokens',
      'prompt_cache_hit_tokens',
      'cached_tokens',
      'num_cached_tokens',
      'cache_read_input_tokens',
    ],
  },
  // Anthropic, Responses, LangChain
  {
    input: ['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'],
    cached: ['cache_read_input_tokens'],
  },
  { input: ['input_tokens'], cached: ['input_tokens_details.cached_tokens', 'input_token_details.cache_read'] },
  // Gemini, from JavaScript and from Python
  { input: ['promptTokenCount'], cached: ['cachedContentTokenCount'] },
  { input: ['prompt_token_count'], cached: ['cached_content_token_count'] },
  // Bedrock's Converse, the AI SDK, OpenAI's Agents SDK
  { input: ['inputTokens', 'cacheReadInputTokens', 'cacheWriteInputTokens'], cached: ['cacheReadInputTokens'] },
  {
    input: ['inputTokens'],
    cached: [
      'inputTokenDetails.cacheReadTokens',
      'cachedInputTokens',
      'inputTokensDetails.cached_tokens',
      'inputTokensDetails.0.cached_tokens',
    ],
  },
  { input: ['inputTokens.total'], cached: ['inputTokens.cacheRead'] },
  // llama.cpp
  { input: ['prompt_n', 'cache_n'], cached: ['cache_n'] },
]

/** Every count in a usage, by its path. */
function countsIn(node: unknown, path: readonly string[] = []): [string, number][] {
  if (typeof node === 'number') return [[path.join('.'), node]]
  if (typeof node !== 'object' || !node || path.length > 3) return []
  return Object.entries(node).flatMap(([name, field]) => countsIn(field, [...path, name]))
}

const failUnknown = (why: string): never =>
  fail(
    'invalid_argument',
    `This usage is in an unknown format: ${why}. Give a response's \`usage\`, Gemini's \`usageMetadata\`, LangChain's \`usage_metadata\` or llama.cpp's \`timings\`.`,
  )

function countsOf(usage: unknown): { input: number; cached: number } {
  const counts = new Map(countsIn(usage))
  const fitting = SHAPES.filter(({ input }) => counts.has(input[0] as string))
  const known = fitting.find(({ cached }) => cached.some((path) => counts.has(path)))
  const shape = known ?? fitting[0] ?? failUnknown('it has no count of input tokens')
  // To take a count that is not understood for none would report a miss that did not happen.
  const [stray] =
    [...counts].find(([path, count]) => count && /cach/i.test(path) && !/creation|write|miss/i.test(path)) ?? []
  if (!known && stray) failUnknown(`${quote(stray)} is not a count that is known here`)
  return {
    input: shape.input.reduce((sum, path) => sum + (counts.get(path) ?? 0), 0),
    cached: Math.max(...shape.cached.map((path) => counts.get(path) ?? 0)),
  }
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
