import { diffLines } from '../../core/index.js'

const linesOf = (text: string) => text.match(/[^\n]*\n|[^\n]+/g) ?? []
const bare = (line: string) => line.replace(/^\ufeff|\r?\n$/g, '')

/** Two texts with no common base: the lines that they share, once, and the others of both. Line ends are as in `held`. */
export function joinTexts(held: string, found: string): string {
  const [ours, theirs] = [linesOf(held), linesOf(found).map(bare)]
  const ending = /\r?\n/.exec(held || found)?.[0] ?? '\n'
  const parts: string[] = []
  let next = 0
  for (const { to, added } of diffLines(ours.map(bare), theirs)) {
    if (!added.length) continue
    const before = ours.slice(next, to).join('')
    parts.push(before, before && !before.endsWith('\n') ? ending : '', added.join(ending), ending)
    next = to
  }
  return held ? parts.join('') + ours.slice(next).join('') : found
}
