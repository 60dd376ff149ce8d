import { fail } from '../base/errors.js'
import { freezeJson, isObject, type Json, parseJson } from '../base/json.js'
import { isMillis } from '../base/time.js'
import { isId, isName } from './ids.js'

export const RECORD_FORMAT = 1

/** By rank, lowest first. */
export const SOURCES = ['inferred', 'observed', 'stated'] as const
export type Source = (typeof SOURCES)[number]

export interface Evidence {
  /** Ids of the messages that the claim was taken from. */
  readonly messages?: readonly string[] | undefined
  readonly quote?: string | undefined
}

/** A record as stored: one JSON object. `f`, `t`, `c`, `about` and `saw` keep their meaning in every format. */
export interface Fields {
  /** Format version. */
  f: number
  /** Type: `claim`, one of `SYSTEM_TYPES`, or a module's own. */
  t: string
  /** Index in the commit, and the commit's size. Left out for a commit of one. */
  c?: [number, number] | undefined
  /** Subjects whose erasure also erases this record. */
  about?: readonly string[] | undefined
  /** Frontier of the matching erase markers that the writer had seen. */
  saw?: readonly string[] | undefined
  /** The scope of a claim, or what groups other records of a type. */
  topic?: string | undefined
  k?: string | undefined
  op?: string | undefined
  v?: Json | undefined
  /** A claim's value as later versions of the app have it, by how many conversions lead there. Unchecked. */
  as?: unknown
  /** recordedAt. */
  at?: number | undefined
  /** saidAt, where the writer gave one. */
  said?: number | undefined
  /** Index into `SOURCES`. */
  src?: number | undefined
  conf?: number | undefined
  /** Left out when it is the writer's own session. */
  session?: string | undefined
  step?: string | number | undefined
  ev?: Evidence | undefined
  /** idempotencyKey. Of the commits that use it on a key, one counts. */
  once?: string | undefined
  /** Claims that it replaces, and competing claims that it read and left standing. */
  rep?: readonly string[] | undefined
  kept?: readonly string[] | undefined
  /** When the `basedOn` view was pinned, and whether the key had changed since. */
  readAt?: number | undefined
  stale?: true | undefined
  /** validFrom, inclusive, and validTo, exclusive. */
  from?: number | undefined
  to?: number | undefined
  /** On a record that was written again: the records that it is a copy of, oldest first, and their commits. */
  was?: readonly string[] | undefined
  wasIn?: readonly string[] | undefined
  /** It brings back an earlier value, so it is no new statement. */
  restores?: true | undefined
}

/** The `once` of a copy whose original had none, so that two replicas' copies of one claim count once. */
export const retryToken = (original: string | undefined) => `retry:${original}`

/** The actor of what the server itself writes. No grant may name it. */
export const SERVER_ACTOR = 'factweave:server'

/** Consecutive records of one writer: its id, the first clock, and how many. */
export type Range = readonly [writer: number, clock: number, length: number]

/** Subjects, by their buckets and their salted hashes. */
export type Tags = readonly (readonly [bucket: number, tag: string])[]

/** The value of each type of record that the ledger itself acts on. */
export interface SystemValues {
  writer: { nonce: string; actor?: string; session?: string }
  /** Names the actor of a writer that did not know it. Only a server writes one. With `clocks`, it is a baseline. */
  binding: { writer: number; actor: string; after?: string; clocks?: readonly string[] }
  /** `seen` is the frontier of other writers' records that its own writer held, and so erased knowingly. */
  erase: {
    salt: string
    tags: Tags
    all?: true
    seen?: readonly string[]
    /** Set where its writer lacked history. The server then completes it. */
    rest?: {
      /** The claims that cite its messages go too. */
      citing?: true
      /** What names by its bare id the one message that it erases, if its writer did not hold that. */
      unheld?: Tags
      /** That id is long enough to be taken as generated. */
      unique?: true
      /** The bare ids that its claims cite, of messages that are to go with them. */
      cited?: Tags
    }
    /** The marker that the server completes with this one. */
    completes?: string
    /** Messages that went with that marker. These tags kill nothing. */
    names?: Tags
  }
  /** With `erases`, it is the part of an erasure that no subject could single out. With `echoes` too, a replica wrote it unasked. */
  prune: { ranges: readonly Range[]; erases?: true; echoes?: true }
  /** Only a server writes one. The message must not hold a key or a value, as it cannot be erased. */
  refusal: { range: Range; code: string; message: string }
}

type Check = (value: unknown) => boolean

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0
const isText: Check = (value) => typeof value === 'string'
const listOf = (check: Check) => (value: unknown) => Array.isArray(value) && value.every(check)
const optional = (check: Check, value: unknown) => value === undefined || check(value)
const isIds = listOf(isId)
export const isRange: Check = (value) => listOf(isCount)(value) && (value as unknown[]).length === 3
const isTag: Check = (value) => Array.isArray(value) && isCount(value[0]) && isText(value[1])
export const isTexts = listOf(isText)
const isNames = listOf(isName)

const ENVELOPE: ReadonlySet<string> = new Set(['c', 'about', 'saw'])

/** A field that this version does not know may hold anything. It is one function, as every field of every record passes it. */
function fits(name: string, value: unknown): boolean {
  switch (name) {
    case 'k':
    case 'op':
    case 'topic':
    case 'session':
    case 'once':
      return isName(value)
    case 'v':
      return freezeJson(value)
    case 'at':
    case 'said':
    case 'readAt':
    case 'from':
    case 'to':
      return isMillis(value)
    case 'src':
      return value === 0 || value === 1 || value === 2
    case 'conf':
      return typeof value === 'number' && value >= 0 && value <= 1
    case 'c':
      return Array.isArray(value) && isCount(value[0]) && isCount(value[1]) && value[0] < value[1]
    case 'rep':
    case 'kept':
    case 'saw':
    case 'was':
    case 'wasIn':
      return isIds(value)
    case 'about':
      return isTexts(value)
    case 'step':
      return isName(value) || Number.isFinite(value)
    case 'ev':
      return isObject(value) && optional(isNames, value.messages) && optional(isText, value.quote) && freezeJson(value)
    case 'stale':
    case 'restores':
      return value === true
    default:
      return true
  }
}

function isMarker({ salt, tags, seen, rest = {}, completes, names }: Record<string, unknown>): boolean {
  const isTags = listOf(isTag)
  const hasTags =
    isTags(tags) && isObject(rest) && [names, rest.unheld, rest.cited].every((one) => optional(isTags, one))
  return isName(salt) && hasTags && optional(isIds, seen) && optional(isId, completes)
}

const SYSTEM_CHECKS = new Map<string, (value: Record<string, unknown>) => boolean>([
  ['writer', (value) => isName(value.nonce) && optional(isName, value.actor) && optional(isName, value.session)],
  ['binding', (value) => isCount(value.writer) && isName(value.actor)],
  ['erase', isMarker],
  ['prune', (value) => listOf(isRange)(value.ranges)],
  ['refusal', (value) => isRange(value.range) && isName(value.code) && isText(value.message)],
])

/** Erasure and pruning never remove a record of these types. */
export const SYSTEM_TYPES: ReadonlySet<string> = new Set(SYSTEM_CHECKS.keys())

export function isField(name: keyof Fields, value: unknown): boolean {
  return value === undefined || fits(name, value)
}

function flawOf(fields: unknown): string | undefined {
  if (!isObject(fields) || !isCount(fields.f) || !isName(fields.t)) return 'format or type'
  const isLater = fields.f !== RECORD_FORMAT
  for (const name in fields) if ((!isLater || ENVELOPE.has(name)) && !fits(name, fields[name])) return `"${name}"`
  if (isLater) return undefined
  if (fields.at === undefined) return 'time'
  if (fields.t === 'claim')
    return fields.k && fields.op && fields.src !== undefined ? undefined : 'key, operation or source'
  const check = SYSTEM_CHECKS.get(fields.t)
  return check && !(isObject(fields.v) && check(fields.v)) ? 'value' : undefined
}

export function parseFields(body: string, id: string): Fields {
  const fields = parseJson(body)
  if (fields === undefined) fail('malformed', `Record ${id} is not JSON.`)
  const flaw = flawOf(fields)
  if (flaw) fail('malformed', `Record ${id} has no valid ${flaw}.`)
  const known = fields as Fields
  if (known.f === RECORD_FORMAT) return known
  return { f: known.f, t: 'unknown', c: known.c, about: known.about, saw: known.saw }
}

/** What a user would miss. The rest is bookkeeping, or is made again from these. */
export const isContent = ({ type }: { type: string }) =>
  type === 'claim' || type === 'message' || type === 'note' || type === 'thread'
