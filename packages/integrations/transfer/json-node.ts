import { type ErrorCode, fail, isObject, parseJson, quote } from '../../core/index.js'
import { type Allowance, ExportAllowance } from './allowance.js'
import { type JsonPath, walkJson } from './json-reader.js'

export const FENCE = /^\s*```(jsonl?|ndjson|af)\n/
const EXPORT_HEADER = /(^|\n)[ \t]*\{[^{}[\]\n]*"factweave" ?: ?"export"/

/** One JSON text, and the line of the file on which it starts. */
interface Source {
  readonly text: string
  readonly line: number
  readonly allowance: Allowance
  /** Set for JSON inside a string, all of which is on one line of the file. */
  readonly isInner?: boolean
}

/** The file's line for one of the source's text. */
export const lineIn = ({ line, isInner }: Source, within: number) => (isInner ? line : line + within - 1)

/** A value in a file, which can say where it is. */
export class JsonNode {
  readonly value: unknown
  readonly source: Source
  private readonly path: JsonPath

  constructor(value: unknown, source: Source, path: JsonPath = []) {
    this.value = value
    this.source = source
    this.path = path
  }

  /** Exporters write null for what is absent. */
  get isAbsent(): boolean {
    return this.value === undefined || this.value === null
  }

  /** The first of these fields that is present, or else the first. */
  get(name: string, ...others: string[]): JsonNode {
    const { value } = this
    const read = (field: string) => (isObject(value) && Object.hasOwn(value, field) ? value[field] : undefined)
    const found = [name, ...others].find((field) => (read(field) ?? undefined) !== undefined) ?? name
    return new JsonNode(read(found), this.source, [...this.path, found])
  }

  has(name: string): boolean {
    return isObject(this.value) && Object.hasOwn(this.value, name)
  }

  /** An absent list is empty. */
  items(): JsonNode[] {
    if (this.isAbsent) return []
    if (!Array.isArray(this.value)) return this.refuse('must be a list')
    this.source.allowance.countEntries(this.value, this.value.length, () => this.line())
    return this.value.map((item, index) => new JsonNode(item, this.source, [...this.path, index]))
  }

  /** The names of an object's fields. */
  names(): string[] {
    if (!isObject(this.value)) return this.refuse('must be an object')
    const names = Object.keys(this.value)
    this.source.allowance.countEntries(this.value, names.length, () => this.line())
    return names
  }

  /** This string, which is about to be parsed as JSON in its turn. */
  innerJson(): string {
    const text = this.text()
    this.source.allowance.countJson(text, () => this.line())
    return text
  }

  text(): string {
    return typeof this.value === 'string' ? this.value : this.refuse(this.isAbsent ? 'is missing' : 'must be a string')
  }

  optionalText(): string | undefined {
    return this.isAbsent ? undefined : this.text()
  }

  /** The line of this value, or of the nearest one around it that exists. */
  line(): number {
    let [depth, line] = [-1, 1]
    walkJson(this.source.text, {
      value: (_, reader) => {
        const { path } = reader
        if (path.length > depth && path.every((step, index) => step === this.path[index]))
          [depth, line] = [path.length, reader.line]
      },
    })
    return lineIn(this.source, line)
  }

  refuse(problem: string, code: ErrorCode = 'malformed'): never {
    const name = this.path.length ? quote(this.path.join('.')) : 'the value'
    return fail(code, `Line ${this.line()}: ${name} ${problem}.`)
  }
}

function tryParse(source: Source): JsonNode | undefined {
  const value = parseJson(source.text)
  return value === undefined ? undefined : new JsonNode(value, source)
}

function refuseSyntax(source: Source): never {
  const { line, cause } =
    walkJson(source.text, {}) ?? fail('malformed', `The text that starts on line ${source.line} is not valid JSON.`)
  return fail('malformed', `Line ${lineIn(source, line)} is not valid JSON: ${cause}.`)
}

/** A file that was pasted from a chat. Its lines keep their numbers. */
export const unfenced = (text: string) =>
  FENCE.test(text)
    ? text
        .replace(/```\w*/, '')
        .trimEnd()
        .replace(/```$/, '')
    : text

/** The one value of a JSON file, or the values of a JSON Lines file. */
export function parseNodes(given: string, allowance: Allowance): JsonNode[] {
  const text = unfenced(given)
  allowance.countJson(text, (line) => line)
  const file = { text, line: 1, allowance }
  const whole = tryParse(file)
  if (whole) {
    // Some exporters encode their JSON twice.
    if (typeof whole.value !== 'string' || !/^\s*[{[]/.test(whole.value)) return [whole]
    const inner = { text: whole.innerJson(), line: whole.line(), allowance, isInner: true }
    return [tryParse(inner) ?? refuseSyntax(inner)]
  }
  if (!isJsonLines(file)) refuseSyntax(file)
  for (const line of linesOf(file)) allowance.countItems(1, () => line.line)
  return Array.from(linesOf(file), (line) => {
    allowance.countJson(line.text, () => line.line)
    return tryParse(line) ?? refuseSyntax(line)
  })
}

/** The lines of an export, each parsed only when it is asked for. Undefined if the file has no header line. */
export function parseExport(given: string): Iterable<JsonNode> | undefined {
  const file = { text: unfenced(given), line: 1, allowance: new ExportAllowance(given) }
  if (!EXPORT_HEADER.test(file.text) || !isJsonLines(file)) return undefined
  for (const line of linesOf(file)) file.allowance.countJson(line.text, () => line.line)
  return (function* () {
    for (const line of linesOf(file)) yield tryParse(line) ?? refuseSyntax(line)
  })()
}

function isJsonLines(file: Source): boolean {
  const [first, second] = linesOf(file)
  return (
    [first, second].some((line) => line && /^\s*\{.*\}\s*$/s.test(line.text)) &&
    !/^\s*(\[|\{\s*$)/.test(first?.text ?? '')
  )
}

function* linesOf({ text: all, allowance }: Source): Iterable<Source> {
  for (let start = 0, line = 1; start < all.length; line++) {
    const end = all.indexOf('\n', start)
    const text = all.slice(start, end < 0 ? undefined : end)
    if (text.trim()) yield { text, line, allowance }
    start += text.length + 1
  }
}
