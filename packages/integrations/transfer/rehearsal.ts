import {
  type Commit,
  elide,
  encodeUpdate,
  Ledger,
  MERGED,
  Replica,
  type Schema,
  type StoredRecord,
  type Vector,
  type WaitOptions,
  Writer,
} from '../../core/index.js'
import { durable } from '../host.js'

/** A private copy of a memory. An import happens here first, so that a failure or a dry run changes nothing. */
export class Rehearsal {
  readonly ledger: Ledger
  readonly target: Replica
  private start: Vector = new Map()
  private readonly hasHistory: boolean

  /** With `hasHistory` false, it holds only the conversations that it is told to `borrow`. */
  constructor(target: Replica, { hasHistory = true } = {}) {
    this.target = target
    this.hasHistory = hasHistory
    this.ledger = new Ledger(target.ledger.report)
    this.ledger.mayElide = true
    this.catchUp()
  }

  /** Takes in what the target has gained. What was written here until now counts as dealt with. */
  catchUp(): void {
    const commits = this.target.ledger.since(this.ledger.vector())
    this.ledger.merge([encodeUpdate(this.hasHistory ? commits : commits.map((commit) => elide(commit)))])
    this.start = this.ledger.vector()
  }

  borrow(records: readonly StoredRecord[]): void {
    const pieces = records.flatMap(({ writer, clock }) => this.target.ledger.pieces([writer, clock, 1]))
    if (pieces.length) this.ledger.merge([encodeUpdate(pieces)])
  }

  get written(): Commit[] {
    return this.ledger.since(this.start)
  }

  /** It has a writer of its own, as the target's may go on writing meanwhile. */
  replica(schema: Schema): Replica {
    const { options, writer } = this.target
    return new Replica({
      ...options,
      schema,
      ledger: this.ledger,
      writer: new Writer(writer.author, writer.random),
      guarded: false,
    })
  }

  /** Throws unless the target's grant, if it has one, allows all that was written here. */
  vet(): void {
    const { vet } = this.target.options
    if (vet) for (const commit of this.written) vet(commit)
  }

  /** Moves all that was written here to the target, in one step. Resolves to those commits, once they are stored. */
  async perform(options: WaitOptions): Promise<readonly Commit[]> {
    const { target } = this
    target.assertOpen()
    const { commits } = target.ledger.merge([encodeUpdate(this.written)], MERGED)
    const last = commits.flatMap(({ records }) => records).at(-1)
    if (last) await durable(target.receipt(last.commit), options)
    return commits
  }
}
