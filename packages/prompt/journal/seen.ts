import { getOrAdd, idOf, isId, type Position, positionOf, pushTo, type Vector } from '../../core/index.js'
import type { Line } from './pieces.js'

/** The state vectors that a request was built from. This space's is under '', and a shared memory's under its name. */
export type Seen = Map<string, Map<number, number>>

/** More clocks than this go into pieces, which threads share. */
export const MOST_INLINE = 16
const BUCKETS = 64

/** Takes in an entry's clocks. Its own writer's goes without saying: it is where the entry's commit starts. */
export function applyClocks(seen: Seen, start: Position, clocks: readonly string[]): void {
  const put = (name: string, { writer, clock }: Position) => {
    const vector = getOrAdd(seen, name, () => new Map())
    if (clock) vector.set(writer, clock)
    else vector.delete(writer)
  }
  put('', start)
  for (const text of clocks) {
    const [id, ...name] = text.split(' ')
    if (isId(id)) put(name.join(' '), positionOf(id))
  }
}

/** The clocks that an entry must list. None goes back: the request still holds what an earlier device knew. */
export function clocksSince(before: Seen, now: ReadonlyMap<string, Vector>, start: Position): string[] {
  const clocks: string[] = []
  for (const [name, vector] of now) {
    for (const [writer, clock] of vector) {
      const isNews = clock > (before.get(name)?.get(writer) ?? 0)
      if (isNews && (name || writer !== start.writer)) clocks.push(`${idOf(writer, clock)} ${name}`.trimEnd())
    }
  }
  const own = now.get('')?.get(start.writer) ?? 0
  if (own !== start.clock) clocks.push(idOf(start.writer, own))
  return clocks.sort()
}

/** Grouped by writer, so that one writer's progress changes one piece. */
export function clockLines(clocks: readonly string[]): Line[] {
  const buckets = new Map<number, string[]>()
  for (const text of clocks) pushTo(buckets, Number.parseInt(text, 36) % BUCKETS, text)
  return [...buckets]
    .sort((a, b) => a[0] - b[0])
    .map(([bucket, texts]) => ({ id: `clocks:${bucket}`, text: texts.join('\n') }))
}
