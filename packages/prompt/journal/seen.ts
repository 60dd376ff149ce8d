import {
  endsOf,
  getOrAdd,
  idOf,
  isId,
  type Ledger,
  type Pin,
  type Position,
  positionOf,
  pushTo,
  type Vector,
} from '../../core/index.js'
import type { Line } from './pieces.js'

/** One state vector, as a journal lists it. */
interface Listed {
  readonly baseline?: string | undefined
  readonly vector: Map<number, number>
}

/** The state vectors that a request was built from. This space's is under '', and a shared memory's under its name. */
export type Seen = Map<string, Listed>

/** More clocks than this go into pieces, which threads share. */
const MOST_INLINE = 16
/** A journal starts from a later baseline where that saves it this many clocks. */
const MOST_SPARE = 256
const BUCKETS = 64
/** Follows the id of a baseline, which replaces all clocks before it. */
const BASELINE_MARK = '+'
/** Goes with a baseline. Version 0.1 reads none, and this makes it see that it does not hold the view. */
const NOBODY = { writer: 0, clock: 1 }

const baselineIn = (word: string) => (word.endsWith(BASELINE_MARK) ? word.slice(0, -1) : undefined)

const beyond = (vector: Vector, other: Vector) =>
  new Map([...vector].filter(([writer, clock]) => clock > (other.get(writer) ?? 0)))

function split(text: string): [word: string, name: string] {
  const [word = '', ...name] = text.split(' ')
  return [word, name.join(' ')]
}

/** Takes in an entry's clocks. Its own writer's goes without saying: it is where the entry's commit starts. */
export function applyClocks(seen: Seen, start: Position, clocks: readonly string[]): void {
  const put = (name: string, { writer, clock }: Position) => {
    const { vector } = getOrAdd(seen, name, () => ({ vector: new Map() }))
    if (clock && writer !== NOBODY.writer) vector.set(writer, clock)
    else vector.delete(writer)
  }
  const words = clocks.map(split)
  for (const [word, name] of words) {
    const baseline = baselineIn(word)
    if (isId(baseline)) seen.set(name, { baseline, vector: new Map() })
  }
  put('', start)
  for (const [word, name] of words) if (isId(word)) put(name, positionOf(word))
}

/** What the last request had of one space. Without its baseline, that is at least the clocks which it lists. */
export function lastSeen(seen: Seen, name: string, ledger: Ledger): { vector: Vector; isHeld: boolean } {
  const listed = seen.get(name) ?? { vector: new Map() }
  const vector = ledger.expand(listed)
  return { vector: vector ?? listed.vector, isHeld: !!vector && ledger.holds(vector) }
}

/** The clocks that have moved, or a later baseline and all that go beyond it. */
function newsOf(before: Listed | undefined, { ledger, vector: whole }: Pin): Listed {
  const listed = before?.vector ?? new Map<number, number>()
  const then = before?.baseline ? ledger.expand(before) : undefined
  const { baseline, vector } = ledger.abridge(whole)
  const now = ledger.expand({ baseline, vector }) as Vector
  if (!baseline) return { vector: beyond(vector, then ?? listed) }
  if (!then) return { baseline, vector: new Map([...vector, ...beyond(listed, now)]) }
  const [moved, anew] = [endsOf(ledger.between(then, now)), new Map([...vector, ...endsOf(ledger.between(now, then))])]
  return listed.size + moved.size > anew.size + MOST_SPARE ? { baseline, vector: anew } : { vector: moved }
}

/** The clocks that an entry must list. None goes back: the request still holds what an earlier device knew. */
export function clocksSince(before: Seen, views: ReadonlyMap<string, Pin>, start: Position): string[] {
  const clocks: string[] = []
  for (const [name, view] of views) {
    const list = (word: string) => clocks.push(`${word} ${name}`.trimEnd())
    const { baseline, vector } = newsOf(before.get(name), view)
    if (baseline) for (const word of [baseline + BASELINE_MARK, idOf(NOBODY.writer, NOBODY.clock)]) list(word)
    for (const [writer, clock] of vector) if (name || writer !== start.writer) list(idOf(writer, clock))
  }
  const own = views.get('')?.vector.get(start.writer) ?? 0
  if (own !== start.clock) clocks.push(idOf(start.writer, own))
  return clocks.sort()
}

/** The few clocks that go with a baseline change too often for threads to share them. */
export const fitInline = (clocks: readonly string[]): boolean =>
  clocks.length <= (clocks.some((text) => baselineIn(split(text)[0])) ? MOST_SPARE : MOST_INLINE)

/** Grouped by writer, so that one writer's progress changes one piece. */
export function clockLines(clocks: readonly string[]): Line[] {
  const buckets = new Map<number, string[]>()
  for (const text of clocks) pushTo(buckets, Number.parseInt(text, 36) % BUCKETS, text)
  return [...buckets]
    .sort((a, b) => a[0] - b[0])
    .map(([bucket, texts]) => ({ id: `clocks:${bucket}`, text: texts.join('\n') }))
}
