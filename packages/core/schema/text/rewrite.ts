import { fail } from '../../base/errors.js'
import type { Json } from '../../base/json.js'
import { hashText } from '../../format/ids.js'
import type { StoredRecord } from '../../format/record.js'
import { diffLines, type Hunk, sameEnds } from './line-diff.js'
import { AFTER, endOf, type GoneValue, type LineValue, ROOT, type Side } from './line-format.js'
import { type Line, type LineTree, lineageOf } from './line-tree.js'

type Plan = { op: string; value?: Json; replaces: string[] }

/** A line is a record, and this many short ones fit in one commit. */
const MOST_LINES = 50_000

/** These keep a record well within its size. */
const LINES_PER_DELETION = 5000
const MOST_ORIGINS = 1000

const idsOf = (claims: readonly StoredRecord[]) => claims.map((claim) => claim.id)

/** A blank, a rule or a code fence. Two insertions that start with the same one are not the same insertion. */
const isPunctuation = (line: string) => /^\s*(```.*|[\s!-/:-@[-`{-~]*)$/.test(line.slice(0, 200))

/** Whether most of the shorter line is still there, at its start and its end. */
function isEditOf(before: string, after: string): boolean {
  const { head, tail } = sameEnds(before, after)
  return 2 * (head + tail) > Math.min(before.length, after.length)
}

function occurringOnce(lines: readonly string[]): Set<string> {
  const [once, seen] = [new Set(lines), new Set<string>()]
  for (const line of lines) {
    if (seen.has(line)) once.delete(line)
    seen.add(line)
  }
  return once
}

/**
 * Each line hangs from the one before. Ids come from place and content, so equal insertions coincide. First versions
 * have no base to differ from, so there a line that occurs once is named by content alone, and they meet again at it.
 */
function chain(
  tree: LineTree,
  anchor: readonly [parent: string, side: Side, near: number],
  added: readonly string[],
  old: readonly Line[],
): Plan[] {
  const seeds = [...added]
  for (let index = seeds.length - 2; index >= 0; index--) {
    if (isPunctuation(added[index] as string)) seeds[index] = hashText(`${added[index]}\n${seeds[index + 1]}`)
  }
  const landmarks = occurringOnce(tree.isEmpty ? seeds : [])
  let [parent, side, near] = anchor
  return added.map((text, index) => {
    const seed = seeds[index] as string
    let id = landmarks.has(seed) ? seed : `${parent}\n${side}\n${seed}`
    do id = hashText(id).slice(0, 12)
    while (tree.mentions(id))
    const replaced = old.slice(index, index === added.length - 1 ? undefined : index + 1)
    const of = [...new Set(replaced.flatMap(lineageOf))].slice(0, MOST_ORIGINS)
    const value: LineValue = { at: [id, parent, side, near], text, ...(of.length > 0 && { of }) }
    parent = id
    side = AFTER
    return { op: 'line', value, replaces: [] }
  })
}

/** Edited lines stay each in its place. A rewritten passage stays in one piece, in the place of its first line. */
function replacement(tree: LineTree, { from, to, added }: Hunk): Plan[] {
  const old = tree.lines.slice(from, to)
  const instead = (lines: readonly Line[], texts: readonly string[], near: number) =>
    chain(tree, [...tree.anchorInstead((lines[0] as Line).at[0]), near], texts, lines)
  const isEdit = old.length === added.length && old.every(({ text }, index) => isEditOf(text, added[index] as string))
  return isEdit
    ? old.flatMap((line, index) => instead([line], added.slice(index, index + 1), from + index))
    : instead(old, added, from)
}

function deletions(tree: LineTree, lines: readonly Line[]): Plan[] {
  const plans: Plan[] = []
  for (let start = 0; start < lines.length; start += LINES_PER_DELETION) {
    const part = lines.slice(start, start + LINES_PER_DELETION)
    const value: GoneValue = { gone: part.flatMap((line) => tree.placesOf(line)) }
    plans.push({ op: 'retract', value, replaces: part.flatMap((line) => idsOf(line.claims)) })
  }
  return plans
}

/** The claims that turn the text that was read into `input`. `settle` accepts the contested lines that it keeps. */
export function rewrite(input: Json, tree: LineTree, settle = false): Plan[] {
  if (typeof input !== 'string') fail('invalid_value', 'A text takes a string: the whole of its new content.')
  const end = input.endsWith('\n') ? '\n' : ''
  const texts = input ? input.slice(0, input.length - end.length).split('\n') : []
  if (texts.length > MOST_LINES) {
    fail('limit_exceeded', `The text has ${texts.length} lines, and at most ${MOST_LINES} fit; store it in parts.`)
  }
  const { lines, ends } = tree
  const hunks = diffLines(
    lines.map((line) => line.text),
    texts,
  )
  const removed = hunks.flatMap(({ from, to }) => lines.slice(from, to))
  let written = hunks.flatMap(({ from, to, added }) =>
    to > from
      ? replacement(tree, { from, to, added })
      : chain(tree, [...tree.anchorAfter(lines[from - 1]?.at[0] ?? ROOT), from], added, []),
  )
  const contested = settle ? tree.contested() : []
  if (contested.length) {
    const gone = new Set(removed)
    const kept = contested.filter((line) => !gone.has(line))
    const afresh = ({ at, text }: LineValue, replaces: string[]) => ({
      op: 'line',
      value: { at, text, of: [hashText(`settled ${at[0]}`).slice(0, 12)] },
      replaces,
    })
    written = [
      ...written.map(({ value }) => afresh(value as LineValue, [])),
      ...kept.flatMap((line) => tree.placesOf(line).map((at) => afresh({ ...line, at }, idsOf(line.claims)))),
    ]
  }
  const plans = [...deletions(tree, removed), ...written]
  const endRead = ends.some((claim) => endOf(claim)) ? '\n' : ''
  if (!ends.length || (texts.length && end !== endRead))
    plans.push({ op: 'line', value: { end }, replaces: idsOf(ends) })
  return plans
}
