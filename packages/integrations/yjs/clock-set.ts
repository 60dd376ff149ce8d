import { countBefore, getOrAdd, type Position, type Range } from '../../core/index.js'

type Span = readonly [from: number, to: number]

/** The index of the first span that ends after `clock`. */
const search = (spans: readonly Span[], clock: number) => countBefore(spans, ([, to]) => to <= clock)

/** A set of positions. It holds them as ranges, since one removal can name any number. */
export class ClockSet {
  size = 0
  /** By writer, in order, with no overlap. */
  private readonly spans = new Map<number, Span[]>()

  has({ writer, clock }: Position): boolean {
    return this.overlaps([writer, clock, 1])
  }

  add(range: Range): void {
    const spans = getOrAdd(this.spans, range[0], () => [])
    for (const [, clock, length] of this.lacking(range)) {
      spans.splice(search(spans, clock), 0, [clock, clock + length])
      this.size += length
    }
  }

  delete([writer, clock, length]: Range): void {
    const spans = this.spans.get(writer) ?? []
    const end = clock + length
    const first = search(spans, clock)
    const met = spans.slice(
      first,
      countBefore(spans, ([from]) => from < end),
    )
    const rest: Span[] = []
    for (const [from, to] of met) {
      this.size -= Math.min(to, end) - Math.max(from, clock)
      if (from < clock) rest.push([from, clock])
      if (to > end) rest.push([end, to])
    }
    spans.splice(first, met.length, ...rest)
  }

  overlaps([writer, clock, length]: Range): boolean {
    const spans = this.spans.get(writer)
    return !!spans && (spans[search(spans, clock)]?.[0] ?? Infinity) < clock + length
  }

  /** The parts of the range that are not in the set. */
  lacking([writer, clock, length]: Range): Range[] {
    const spans = this.spans.get(writer) ?? []
    const end = clock + length
    const parts: Range[] = []
    for (let index = search(spans, clock), next = clock; next < end; index++) {
      const [from, to] = spans[index] ?? [end, end]
      if (from > next) parts.push([writer, next, Math.min(from, end) - next])
      next = to
    }
    return parts
  }

  /** The writer's ranges that reach `clock` or lie beyond it. */
  from({ writer, clock }: Position): Range[] {
    const spans = this.spans.get(writer) ?? []
    return spans.slice(search(spans, clock)).map(([from, to]) => [writer, from, to - from])
  }
}
