import { createHash } from 'node:crypto'

// A row's key starts with a letter for its kind:
//   s  writer, block of clocks, seq   the clocks of that block that the entry holds   (spans.ts)
//   z  writer, clock, seq             a long stretch of tombstones                    (spans.ts)
//   t  type and topic, order, id      a history record in its topic                   (postings.ts)
//   c  type and topic                 the checksum of those records                   (postings.ts)
//   b  bucket, id                     a history record that has such a subject        (postings.ts)
//   d  thread, type, time, id         a record that a thread's listing is made from   (listings.ts)
//   l  thread                         its listing and its place                       (listings.ts)
//   p  archived, place                the ids that its listing names                  (listings.ts)
//   o  id                             a record that may want a reply                  (turn-rows.ts)
//   L  thread                         its lease                                       (turn-rows.ts)
//   x  lease                          one that was taken over or given up             (turn-rows.ts)
//   w, m, n                           the full-text index's own                       (../words/word-index.ts)

/** The first key, and the one after the last. */
export type KeyRange = readonly [from: string, to: string]

/** Keys sort as these whole numbers do. 11 digits hold any safe integer that is not negative. */
export const digits = (number: number, width = 11): string => number.toString(36).padStart(width, '0')

export const SIGNED_WIDTH = 12

/** The same, for any safe integer. */
export const signed = (number: number): string => (number < 0 ? `0${digits(2 ** 53 + number)}` : `1${digits(number)}`)

export const unsigned = (text: string): number => Number.parseInt(text.slice(1), 36) - (text[0] === '0' ? 2 ** 53 : 0)

export const HASH_WIDTH = 16

/** Stands for a name, which may be the user's words. */
export const hashOf = (...names: string[]): string =>
  createHash('sha256').update(JSON.stringify(names)).digest('base64url').slice(0, HASH_WIDTH)

/** It sorts after every character of a key. */
export const END = '~'

export const startingWith = (prefix: string): KeyRange => [prefix, prefix + END]

/** The least key that is greater. */
export const after = (key: string): string => `${key} `
