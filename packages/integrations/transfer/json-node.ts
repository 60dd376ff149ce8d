import { findNodeAtLocation, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser'
import { type ErrorCode, fail, isObject, quote } from '../../core/index.js'
import { lineAt } from './decode.js'

export const FENCE = /^\s*```(jsonl?|ndjson|af)\n/

/** One JSON text, and the line of the file on which it starts. */
interface Source {
  readonly text: string
  readonly line: number
}

/** `JSON.parse` is fast but gives no positions, so a second parser finds them, and only for an error. */
function treeOf({ text }: Source, errors: ParseError[] = []) {
  try {
    return parseTree(text, errors, { disallowComments: true })
  } catch {
    // Nested too deep for its stack. The line on which the text starts has to do.
    return undefined
  }
}

/** A value in a file, which can say where it is. */
export class JsonNode {
  readonly value: unknown
  readonly source: Source
  private readonly path: readonly (string | number)[]

  constructor(value: unknown, source: Source, path: readonly (string | number)[] = []) {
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
    return this.value.map((item, index) => new JsonNode(item, this.source, [...this.path, index]))
  }

  text(): string {
    return typeof this.value === 'string' ? this.value : this.refuse(this.isAbsent ? 'is missing' : 'must be a string')
  }

  optionalText(): string | undefined {
    return this.isAbsent ? undefined : this.text()
  }

  /** The line of this value, or of the nearest one around it that exists. */
  line(): number {
    const tree = treeOf(this.source)
    for (let depth = this.path.length; tree && depth >= 0; depth--) {
      const node = findNodeAtLocation(tree, this.path.slice(0, depth))
      if (node) return this.source.line + lineAt(this.source.text, node.offset) - 1
    }
    return this.source.line
  }

  refuse(problem: string, code: ErrorCode = 'malformed'): never {
    const name = this.path.length ? quote(this.path.join('.')) : 'the value'
    return fail(code, `Line ${this.line()}: ${name} ${problem}.`)
  }
}

function tryParse(source: Source): JsonNode | undefined {
  try {
    return new JsonNode(JSON.parse(source.text), source)
  } catch {
    return undefined
  }
}

function refuseSyntax(source: Source): never {
  const errors: ParseError[] = []
  treeOf(source, errors)
  const { offset = 0, error } = errors[0] ?? {}
  const { text } = source
  const at = Math.min(offset, text.trimEnd().length)
  const isStrayComma = /^[}\]]/.test(text.slice(at)) && text.slice(0, at).trimEnd().endsWith(',')
  const cause = isStrayComma
    ? 'a comma with nothing after it'
    : error
      ? printParseErrorCode(error)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase()
      : 'bad syntax'
  const rest = text.slice(at, at + 30).split('\n')[0]
  const place = rest ? `at ${quote(rest)}` : 'at the end, as if it were cut short'
  return fail('malformed', `Line ${source.line + lineAt(text, at) - 1} is not valid JSON: ${cause} ${place}.`)
}

/** The one value of a JSON file, or the values of a JSON Lines file. */
export function parseJson(given: string): JsonNode[] {
  // A file that was pasted from a chat. Its lines keep their numbers.
  const text = FENCE.test(given)
    ? given
        .replace(/```\w*/, '')
        .trimEnd()
        .replace(/```$/, '')
    : given
  const whole = tryParse({ text, line: 1 })
  if (whole) {
    // Some exporters encode their JSON twice.
    const inner = typeof whole.value === 'string' && /^\s*[{[]/.test(whole.value) && whole.value
    const source = inner ? { text: inner.replaceAll('\n', ' '), line: whole.line() } : undefined
    return [source ? (tryParse(source) ?? refuseSyntax(source)) : whole]
  }
  const lines = text.split('\n').flatMap((line, index) => (line.trim() ? { text: line, line: index + 1 } : []))
  const isJsonLines =
    lines.slice(0, 2).some((line) => /^\s*\{.*\}\s*$/s.test(line.text)) && !/^\s*(\[|\{\s*$)/.test(lines[0]?.text ?? '')
  return isJsonLines ? lines.map((line) => tryParse(line) ?? refuseSyntax(line)) : refuseSyntax({ text, line: 1 })
}
