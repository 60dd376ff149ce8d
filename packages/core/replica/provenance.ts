import { checkObject } from '../base/arguments.js'
import { fail, quote } from '../base/errors.js'
import { canonical } from '../base/json.js'
import { checkSpelling } from '../base/spelling.js'
import { toMillis } from '../base/time.js'
import { type Fields, isField, SOURCES } from '../format/record-format.js'
import type { ClaimOptions, WriteOptions } from './types.js'

/** What modules may add to a record. */
export interface RecordOptions extends ClaimOptions {
  /** Subjects whose erasure must also erase it. */
  about?: readonly string[] | undefined
  /** It brings back an earlier value, so it does not outlive an erasure that its writer had not seen. */
  restores?: boolean | undefined
}

const WRITE_OPTIONS = [
  'source',
  'saidAt',
  'confidence',
  'basedOn',
  'ifUnchanged',
  'session',
  'step',
  'evidence',
  'idempotencyKey',
  'validFrom',
  'validTo',
] as const

export function checkWriteOptions(options: WriteOptions): WriteOptions {
  checkSpelling(checkObject(options, "A write's options"), WRITE_OPTIONS)
  return options
}

function checked<T>(value: T, option: string, field: keyof Fields, expected: string): T {
  const copy = typeof value === 'object' ? (canonical(value, option) as T) : value
  return isField(field, copy) ? copy : fail('invalid_argument', `${option} must be ${expected}.`)
}

/** Adds the checked options to a record's fields, in place. `defaults` are the replica's. */
export function addProvenance(
  fields: Fields,
  options: RecordOptions,
  defaults: Pick<RecordOptions, 'source' | 'session'>,
): Fields {
  const { source = defaults.source, session = defaults.session } = options
  const { saidAt, validFrom, validTo, confidence, step, idempotencyKey, evidence, about } = options
  if (source !== undefined) fields.src = SOURCES.indexOf(source)
  if (fields.src === -1) {
    fail('invalid_argument', `source is ${quote(String(source))}; give "stated", "observed" or "inferred".`)
  }
  if (saidAt !== undefined) fields.said = toMillis(saidAt, 'saidAt')
  if (validFrom !== undefined) fields.from = toMillis(validFrom, 'validFrom')
  if (validTo !== undefined) fields.to = toMillis(validTo, 'validTo')
  if (fields.from !== undefined && fields.to !== undefined && fields.from >= fields.to) {
    fail('invalid_argument', 'validTo must be later than validFrom.')
  }
  if (confidence !== undefined) fields.conf = checked(confidence, 'confidence', 'conf', 'a number from 0 to 1')
  if (session !== undefined) fields.session = checked(session, 'session', 'session', 'a short string')
  if (step !== undefined) fields.step = checked(step, 'step', 'step', 'a short string or a number')
  if (idempotencyKey !== undefined) fields.once = checked(idempotencyKey, 'idempotencyKey', 'once', 'a short string')
  if (evidence !== undefined) fields.ev = checked(evidence, 'evidence', 'ev', '{ messages?: string[], quote?: string }')
  if (about !== undefined) fields.about = checked(about, 'about', 'about', 'a list of strings')
  if (options.restores) fields.restores = true
  return fields
}

/** `over` wins, except where it is undefined. */
export function mergeOptions<T extends object>(base: T, over: T | undefined): T {
  if (!over) return base
  const merged = { ...base }
  for (const name in over) if (over[name] !== undefined) merged[name] = over[name]
  return merged
}

/** The options of one write, over those of its commit. It still cites the commit's messages. */
export function withinCommit(commit: RecordOptions, write: RecordOptions & WriteOptions): RecordOptions {
  if (checkWriteOptions(write).basedOn !== undefined || write.ifUnchanged !== undefined) {
    fail(
      'invalid_argument',
      'basedOn and ifUnchanged apply to a whole commit. Pass them to commit(), after the function.',
    )
  }
  const merged = mergeOptions(commit, write)
  const cited = commit.evidence?.messages
  if (write.evidence && cited && !write.evidence.messages)
    merged.evidence = { thread: commit.evidence?.thread, ...write.evidence, messages: cited }
  return merged
}
