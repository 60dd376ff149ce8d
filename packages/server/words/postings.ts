/** A message under the number that its space gave it, with the tokens that it can be found by. */
export interface Doc {
  readonly number: number
  readonly tokens: readonly string[]
}

/** The docs that have `token` and, if there are any `others`, one of those too. */
export interface Lookup {
  readonly token: string
  readonly others?: readonly string[]
}

/**
 * All that a database's full-text index must provide. A token is lower-case letters and digits, and belongs to one
 * space. A doc is added once, in rising order, and removed with the tokens that it was added with.
 */
export interface Postings {
  add(docs: readonly Doc[]): Promise<void>
  remove(docs: readonly Doc[]): Promise<void>
  /** The numbers for each lookup. Of more than `limit` it gives that many: the highest, if that costs no more. */
  lookUp(lookups: readonly Lookup[], limit: number): Promise<number[][]>
}

// A doc's number is its place in its space's order of arrival, and then the size of its text, which ranking needs.
const SIZES = 16
const SIZE_STEP = 1.5

export const numberFor = (place: number, length: number): number =>
  place * SIZES + Math.min(SIZES - 1, Math.round(Math.log(length + 1) / Math.log(SIZE_STEP)))

export const placeOf = (number: number): number => Math.floor(number / SIZES)

/** Roughly how many terms it has. */
export const lengthOf = (number: number): number => SIZE_STEP ** (number % SIZES) - 1

/** One doc in this many has the sample's token. It is odd, as a user and an assistant take turns. */
export const SAMPLE_EVERY = 31
/** No text gives this term. */
export const SAMPLE_TERM = ' sample'
