import { pushTo } from '../base/groups.js'
import type { Abridged, Position, Vector } from '../format/ids.js'
import type { Commit } from '../format/record.js'
import { isBaseline } from '../ledger/baselines.js'
import type { Ledger } from '../ledger/ledger.js'

/** The commits of a ledger that the server is not known to have on its disk. */
export class Outbox {
  /** What the server is known to have. */
  vector = new Map<number, number>()
  /** Counts the changes to `vector`. */
  revision = 0
  /** By writer, in order. No list is empty. */
  readonly commits = new Map<number, Commit[]>()

  /** By writer, the first clock that cannot be sent, as one that the server lacks is elided here. */
  readonly stuck = new Map<number, number>()

  lacks = ({ writer, clock, size }: Commit): boolean => clock + size > (this.vector.get(writer) ?? 0)

  /** Keeps those that the server lacks, and returns them. */
  add(commits: readonly Commit[]): Commit[] {
    const unsent = commits.filter((commit) => this.lacks(commit) && !this.isStuck(commit))
    for (const commit of unsent) pushTo(this.commits, commit.writer, commit)
    return unsent
  }

  advance(vector: Iterable<readonly [number, number]>): void {
    for (const [writer, clock] of vector) {
      if (clock <= (this.vector.get(writer) ?? 0)) continue
      this.vector.set(writer, clock)
      this.revision++
      const own = this.commits.get(writer) ?? []
      const held = own.findIndex(this.lacks)
      if (held < 0) this.commits.delete(writer)
      else own.splice(0, held)
    }
  }

  /** Notes that the server has these commits, and so all that their writers wrote before. */
  acknowledge(commits: readonly Commit[]): void {
    this.advance(new Map(commits.map(({ writer, clock, size }) => [writer, clock + size])))
  }

  /** Forgets whatever is not within `vector`, as after a restore, and looks again for what is missing. */
  retreat(vector: Vector, ledger: Ledger): void {
    this.vector.forEach((clock, writer, known) => {
      const held = vector.get(writer) ?? 0
      if (held < clock) known.set(writer, held)
    })
    this.commits.clear()
    this.stuck.clear()
    this.add(ledger.since(this.vector))
  }

  isStuck({ writer, clock }: Position): boolean {
    return clock >= (this.stuck.get(writer) ?? Number.POSITIVE_INFINITY)
  }

  /** Takes out the commits that cannot be sent, until the next `retreat`. Call it once all that the server has is known. */
  takeStuck(): Commit[] {
    return [...this.commits].flatMap(([writer, own]) => {
      const first = own.find(({ elided }) => elided)
      if (!first) return []
      this.stuck.set(writer, first.clock)
      if (first === own[0]) this.commits.delete(writer)
      return own.splice(own.indexOf(first))
    })
  }

  /** The writers of which the ledger has more than the server is known to have. */
  get writers(): number[] {
    return [...new Set([...this.commits.keys(), ...this.stuck.keys()])]
  }

  /** The part of the ledger that the server is known to have. */
  abridge(ledger: Ledger): Abridged {
    const behind = this.writers.map((writer) => [writer, this.vector.get(writer) ?? 0] as const)
    return ledger.abridge(ledger.vectorAt(ledger.size, behind))
  }

  /** Only a token that may relay and erase can bring these back. */
  lostBaselines(): Position[] {
    // Until something is known of the server, all is in the outbox.
    if (!this.vector.size) return []
    return [...this.commits.values()].flatMap((own) => {
      const isLost =
        own.some(({ clock }) => clock) && own.every(({ clock, records }) => !clock || records.some(isBaseline))
      return isLost ? own.slice(0, 1) : []
    })
  }

  /** How many clocks that part has. */
  countSent(ledger: Ledger): number {
    let count = ledger.size
    for (const writer of this.writers) count -= Math.max(0, ledger.clockOf(writer) - (this.vector.get(writer) ?? 0))
    return count
  }

  /** A writer's first record is no write of the app's, and does not count. */
  count(counts: (writer: number) => boolean = () => true): number {
    let count = 0
    for (const [writer, own] of this.commits) if (counts(writer)) count += own.length - (own[0]?.clock ? 0 : 1)
    return count
  }
}
