import { fail, quote } from '../../core/index.js'

const MOST_LINES_NAMED = 5

const lineAt = (text: string, index: number) => text.slice(0, index).split('\n').length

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

/** Where the one occurrence of `target` starts. `name` is what errors call the text. */
function placeOf(text: string, target: string, name: string): number {
  if (!target)
    fail('invalid_argument', 'The text to replace is empty. Give some of the present text, or insert instead.')
  const found: number[] = []
  for (let at = text.indexOf(target); at >= 0 && found.length < MOST_LINES_NAMED; at = text.indexOf(target, at + 1)) {
    found.push(at)
  }
  if (found.length > 1) {
    const lines = [...new Set(found.map((at) => lineAt(text, at)))].join(', ')
    fail(
      'invalid_argument',
      `${quote(target)} is in ${quote(name)} more than once (line ${lines}). Include more of the text around it.`,
    )
  }
  return found[0] ?? fail('not_found', `${quote(name)} does not hold ${quote(target)}. Copy the text exactly.`)
}

/** The number of the line on which the one occurrence of `target` ends. */
export function lineAfter(text: string, target: string, name: string): number {
  return lineAt(text, placeOf(text, target, name) + target.length - 1)
}

export function withReplacement(text: string, target: string, replacement: string, name: string): string {
  const at = placeOf(text, target, name)
  return text.slice(0, at) + replacement + text.slice(at + target.length)
}
