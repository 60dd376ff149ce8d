import { fail, quote } from '../../core/index.js'

const MOST_LINES_NAMED = 5

/** Adds whole lines, with the text's own kind of line ending. */
export function withLines(text: string, added: string, afterLine?: number): string {
  const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? []
  const at = afterLine ?? lines.length
  if (!Number.isInteger(at) || at < 0 || at > lines.length) {
    fail('invalid_argument', `Cannot insert after line ${at}: give 0 for the top, up to ${lines.length} for the end.`)
  }
  const ending = lines[0]?.endsWith('\r\n') ? '\r\n' : '\n'
  const before = lines.slice(0, at).join('')
  const isOpen = at === lines.length && !before.endsWith('\n')
  if (isOpen) return before ? before + ending + added : added
  return before + added + (added.endsWith('\n') ? '' : ending) + lines.slice(at).join('')
}

/** Replaces the one occurrence of `target`. `name` is what errors call the text. */
export function withReplacement(text: string, target: string, replacement: string, name: string): string {
  if (!target) fail('invalid_argument', 'The text to replace is empty. Give some of the present text, or insert instead.')
  const found: number[] = []
  for (let at = text.indexOf(target); at >= 0 && found.length < MOST_LINES_NAMED; at = text.indexOf(target, at + 1)) {
    found.push(at)
  }
  const [first] = found
  if (first === undefined) fail('not_found', `${quote(name)} does not hold ${quote(target)}. Copy the text exactly.`)
  if (found.length > 1) {
    const lines = [...new Set(found.map((at) => text.slice(0, at).split('\n').length))].join(', ')
    fail(
      'invalid_argument',
      `${quote(target)} is in ${quote(name)} more than once (line ${lines}). Include more of the text around it.`,
    )
  }
  return text.slice(0, first) + replacement + text.slice(first + target.length)
}
