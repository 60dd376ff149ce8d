import { diffArrays } from 'diff/lib/diff/array.js'
import { countBefore, pushTo } from '../../base/groups.js'

/** Lines `from` up to `to` of the old text give way to `added`. */
export interface Hunk {
  readonly from: number
  readonly to: number
  readonly added: readonly string[]
}

type Match = readonly [before: number, after: number]

/** Myers' search is quadratic in the edits. A count bounds it, not a clock, so that devices agree on the result. */
const MOST_EDITS = 1000

/** The indexes of the lines that the other side has too. No other line can match, so none is searched. */
function sharedWith(lines: readonly string[], other: readonly string[]): number[] {
  const known = new Set(other)
  return lines.flatMap((line, index) => (known.has(line) ? [index] : []))
}

/** The longest run, in order on both sides, that pairs each line's nth occurrence with its nth. */
function matchesInOrder(before: readonly string[], after: readonly string[]): Match[] {
  const places = new Map<string, number[]>()
  for (let index = before.length - 1; index >= 0; index--) pushTo(places, before[index] as string, index)
  type Chain = { match: Match; previous: Chain | undefined }
  const ends: Chain[] = []
  after.forEach((line, index) => {
    const place = places.get(line)?.pop()
    if (place === undefined) return
    const low = countBefore(ends, ({ match }) => match[0] < place)
    ends[low] = { match: [place, index], previous: ends[low - 1] }
  })
  const matches: Match[] = []
  for (let chain = ends[ends.length - 1]; chain; chain = chain.previous) matches.push(chain.match)
  return matches.reverse()
}

function matchesOf(before: readonly string[], after: readonly string[]): Match[] {
  const old = sharedWith(before, after)
  const fresh = sharedWith(after, before)
  const changes = diffArrays(
    old.map((index) => before[index]),
    fresh.map((index) => after[index]),
    { maxEditLength: MOST_EDITS },
  )
  if (!changes) return matchesInOrder(before, after)
  const matches: Match[] = []
  let [left, right] = [0, 0]
  for (const { added, removed, count } of changes) {
    if (added) right += count
    else if (removed) left += count
    else for (let done = 0; done < count; done++) matches.push([old[left++] as number, fresh[right++] as number])
  }
  return matches
}

/** How many lines or characters are the same at the start, and how many of the rest at the end. */
export function sameEnds(before: ArrayLike<string>, after: ArrayLike<string>): { head: number; tail: number } {
  const shortest = Math.min(before.length, after.length)
  let head = 0
  while (head < shortest && before[head] === after[head]) head++
  let tail = 0
  while (head + tail < shortest && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++
  return { head, tail }
}

/** In order, with at least one unchanged line between any two. */
export function diffLines(before: readonly string[], after: readonly string[]): Hunk[] {
  const { head, tail } = sameEnds(before, after)
  const old = before.slice(head, before.length - tail)
  const fresh = after.slice(head, after.length - tail)

  const hunks: Hunk[] = []
  let [from, start] = [0, 0]
  for (const [to, end] of [...matchesOf(old, fresh), [old.length, fresh.length] as const]) {
    if (to > from || end > start) hunks.push({ from: head + from, to: head + to, added: fresh.slice(start, end) })
    from = to + 1
    start = end + 1
  }
  return hunks
}
