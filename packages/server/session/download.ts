import { type Commit, groupCommits, type Range, rangesOutside } from '../../core/index.js'
import { buryIn, type Parcel } from './parcel.js'

const RANGES_PER_STEP = 500

/** Clocks that are read from the store a slice at a time, as fast as a socket takes them. */
export class Download {
  /** Whether a slice is being read. */
  isReading = false
  private asked: Range[] = []
  /** The start of a commit that the last slice cut. */
  private open: Commit[] = []
  private readonly parts: Range[][]
  private readonly pack: (commits: readonly Commit[]) => Parcel[]

  /** One part is sent after another. Each range must end where a commit does. */
  constructor(parts: Range[][], pack: Download['pack']) {
    this.parts = parts
    this.pack = pack
  }

  get isDone(): boolean {
    return !this.asked.length && !this.parts.some(({ length }) => length)
  }

  next(): Range[] {
    if (!this.asked.length) this.asked = this.parts.find(({ length }) => length)?.splice(0, RANGES_PER_STEP) ?? []
    this.isReading = true
    return this.asked
  }

  /** Takes what was read for `next`. Undefined if that is nothing. */
  take(pieces: readonly Commit[]): Parcel[] | undefined {
    if (!pieces.length) return undefined
    this.isReading = false
    this.asked = rangesOutside(this.asked, pieces)
    const all = this.open.concat(pieces)
    const starts = new Map<number, number>()
    for (const { writer, clock } of all) starts.set(writer, Math.min(clock, starts.get(writer) ?? clock))
    const { ready, waiting } = groupCommits(all, (writer) => starts.get(writer) ?? 0)
    this.open = this.asked.length ? waiting : []
    return this.pack(this.asked.length ? ready : ready.concat(waiting))
  }

  bury(dead: readonly Range[]): void {
    buryIn(this.open, dead)
  }
}
