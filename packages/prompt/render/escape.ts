import { canonicalJson } from '../../core/index.js'

/** Controls, line and paragraph separators, direction overrides and surrogates. A whole pair matches as one. */
const UNSAFE =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
  /[\ud800-\udbff][\udc00-\udfff]|[\u0000-\u0008\u000a-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069\ud800-\udfff]/g
/** The invisible "tag" characters, which spell out text that a person cannot see and a model can. */
const INVISIBLE = '\udb40'

const unitEscape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`

const escapeUnsafe = (text: string) =>
  text.replace(UNSAFE, (found) =>
    found.length > 1 && found[0] !== INVISIBLE ? found : found.split('').map(unitEscape).join(''),
  )

/** JSON on one line, with no `<`. Engines differ on lone surrogates, so those are escaped here. */
export function inertJson(value: unknown): string {
  return escapeUnsafe(canonicalJson(value)).replace(/</g, '\\u003c')
}

/** One line of prose or code that opens and closes no tag. A comparison such as `a < b` stays readable. */
export function inertLine(text: string): string {
  return escapeUnsafe(text).replace(/<(?![\d=]| [^/\s])/g, '\\u003c')
}

/** Text of many lines, each indented so that it cannot pass for a fact or a heading. */
export function inertLines(text: string): string {
  return text
    .split(/\r?\n/)
    .map((line) => `  ${inertLine(line)}`)
    .join('\n')
}

/** A key stands bare, unless it could be misread. */
export function inertKey(key: string): string {
  const quoted = inertJson(key)
  return quoted.length === key.length + 2 && !/^[\s#]|[:=]|\s$/.test(key) ? key : quoted
}

export function openTag(tag: string, attributes: Readonly<Record<string, string>> = {}): string {
  const pairs = Object.entries(attributes).map(
    ([name, value]) => ` ${name}=${inertJson(value).replace(/>/g, '\\u003e')}`,
  )
  return `<${tag}${pairs.join('')}>`
}

/** A bare `memory` tag is left alone: it overrides nothing, and other formats use it. */
const JOURNAL_TAG = /<(?= ?\/? ?(?:memory_(?:changes|recall|notes|notice)|conversation_summary)\b)/gi

/** Text or JSON in which no string opens or closes one of the journal's blocks. Anything else is the same value. */
export function withoutJournalTags<T>(value: T): T {
  if (typeof value === 'string') return value.replace(JOURNAL_TAG, '\\u003c') as T
  const json = JSON.stringify(value ?? null)
  const escaped = json.replace(JOURNAL_TAG, '\\\\u003c')
  return escaped === json ? value : JSON.parse(escaped)
}
