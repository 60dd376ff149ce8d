import { fail, limits } from '../../core/index.js'
import { walkJson } from './json-reader.js'
import { DEFAULT_MAX_ITEMS } from './summary.js'

const VALUES_PER_ITEM = 20
/** A list or an object takes about as much memory as this many plain values, and a field's name as one. */
const CONTAINER_WEIGHT = 3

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

  /**
   * Call it before `JSON.parse`, which builds nothing past a flaw. `lineOf` gives the file's line for one of the text.
   */
  countJson(text: string, lineOf: (line: number) => number): void {
    const widths: number[] = []
    const count = (weight: number, line: number) => {
      this.values += weight
      if (this.values > this.mostValues) this.refuse(`${this.mostValues} JSON values`, lineOf(line))
    }
    walkJson(text, {
      lineOf,
      name: (_, { line }) => count(1, line),
      value: (kind, { line, path: { length: depth } }) => {
        count(kind === 'container' ? CONTAINER_WEIGHT : 1, line)
        const width = (widths[depth] ?? 0) + 1
        if (depth && width > this.mostItems) this.refuse(`${this.mostItems} items`, lineOf(line))
        widths[depth] = width
        widths[depth + 1] = 0
      },
    })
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

/** The heap that each part of an export was measured to take, in bytes, over all the copies that an import holds. */
const BYTES = { line: 1250, integer: 18, plain: 52, open: 140, newName: 220, indexName: 640 }
/** For the program itself and the engine's young objects. */
const RESERVED_BYTES = 2 ** 27
const MOST_SHAPES = 10_000
const LONGEST_SHAPE = 400

/** Where the engine does not tell, it is taken to be Chrome's. */
const heapBytes = () =>
  globalThis.process?.getBuiltinModule?.('node:v8')?.getHeapStatistics().heap_size_limit ?? 2 ** 32

const bytesPerCharacter = (text: string) => (/[\u0100-\uffff]|\\u(?!00)/.test(text) ? 2 : 1)

/** Whatever was exported must come back, so an export has no fixed count. It is weighed against the heap instead. */
export class ExportAllowance extends Allowance {
  private bytesLeft: number
  /** Objects that start with the same names share them. */
  private readonly shapes = new Set<string>()

  constructor(file: string) {
    super()
    this.bytesLeft = heapBytes() - RESERVED_BYTES - bytesPerCharacter(file) * file.length
  }

  /** Takes one line, or the raw record in one. Two ledgers will each hold its text and its values. */
  override countJson(text: string, lineOf: (line: number) => number): void {
    const perCharacter = 2 * bytesPerCharacter(text)
    const shapes: string[] = []
    let count = 0
    this.bytesLeft -= BYTES.line + perCharacter * text.length
    walkJson(text, {
      lineOf,
      name: (name, { path: { length: depth } }) => {
        const shape = shapes[depth] ?? ''
        shapes[depth] = shape.length > LONGEST_SHAPE ? shape : `${shape}"${name}"`
        count++
        if (name.length > 18) this.bytesLeft -= perCharacter * name.length
        this.bytesLeft -= /^\d/.test(name) ? BYTES.indexName : this.isKnown(shapes[depth]) ? 0 : BYTES.newName
      },
      value: (kind, { path: { length: depth } }, raw) => {
        if (count++ > limits.recordBytes) fail('limit_exceeded', `Line ${lineOf(1)} holds more than a record can.`)
        if (kind === 'string') this.bytesLeft -= perCharacter * (raw.length + 2)
        if (kind === 'container') shapes[depth + 1] = ''
        // A record's own fields are part of its line.
        if (depth <= 1 && count <= 40) return
        const isInteger = kind === 'plain' && /^\d{1,9}$/.test(raw)
        this.bytesLeft -= kind === 'container' ? BYTES.open : isInteger ? BYTES.integer : BYTES.plain
      },
    })
    if (this.bytesLeft < 0)
      fail('limit_exceeded', `The export would fill the heap by line ${lineOf(1)}. Raise Node's --max-old-space-size.`)
  }

  private isKnown(shape: string): boolean {
    if (shape.length > LONGEST_SHAPE) return false
    if (this.shapes.has(shape)) return true
    if (this.shapes.size >= MOST_SHAPES) this.shapes.clear()
    this.shapes.add(shape)
    return false
  }
}
