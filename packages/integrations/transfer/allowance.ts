import { fail } from '../../core/index.js'
import { JsonTokens } from './json-tokens.js'
import { DEFAULT_MAX_ITEMS } from './summary.js'

const VALUES_PER_ITEM = 20
/** A list or an object takes about as much memory as this many plain values, and a field's name as one. */
const CONTAINER_WEIGHT = 3
const MOST_DEPTH = 1000

/**
 * How much one import may build. Two bytes of a file can take a hundred times as much memory, and an engine that runs
 * out ends the process, so everything is counted before it is built.
 */
export class Allowance {
  readonly mostItems: number
  private values = 0
  private items = 0
  private readonly counted = new WeakSet<object>()

  constructor(mostItems = DEFAULT_MAX_ITEMS) {
    if (!Number.isSafeInteger(mostItems) || mostItems < 1)
      fail('invalid_argument', 'maxItems must be a whole number above 0.')
    this.mostItems = mostItems
  }

  get mostValues(): number {
    return VALUES_PER_ITEM * this.mostItems
  }

  /** Call it before `JSON.parse`. `lineOf` gives the file's line for an offset in the text. */
  countJson(text: string, lineOf: (offset: number) => number): void {
    const widths: number[] = []
    for (const tokens = new JsonTokens(text); tokens.next(); ) {
      const { kind, depth } = tokens
      if (kind === 'close') continue
      if (depth > MOST_DEPTH) fail('malformed', `Line ${lineOf(tokens.start)}: the value nests too deep.`)
      this.values += kind === 'open' ? CONTAINER_WEIGHT : 1
      if (this.values > this.mostValues) this.refuse(`${this.mostValues} JSON values`, lineOf(tokens.start))
      if (kind === 'name') continue
      const width = (widths[depth] ?? 0) + 1
      if (depth && width > this.mostItems) this.refuse(`${this.mostItems} items`, lineOf(tokens.start))
      widths[depth] = width
      widths[depth + 1] = 0
    }
  }

  /** The entries of a list or an object that are about to be read one by one. Reading them again is free. */
  countEntries(container: object, count: number, line: () => number): void {
    if (!count || this.counted.has(container)) return
    this.counted.add(container)
    this.countItems(count, line)
  }

  countItems(count: number, line: () => number): void {
    this.items += count
    if (this.items > this.mostItems) this.refuse(`${this.mostItems} items`, line())
  }

  refuse(limit: string, line?: number): never {
    return fail(
      'limit_exceeded',
      `The file has over ${limit}${line ? `, by line ${line}` : ''}. Split it, or raise --max-items (maxItems) if the heap has room.`,
    )
  }
}
