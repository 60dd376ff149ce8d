import {
  encodeUpdate,
  Ledger,
  MERGED,
  Replica,
  type Schema,
  type Vector,
  type WaitOptions,
  Writer,
} from '../../core/index.js'
import { durable } from '../host.js'

/** A private copy of a memory. An import happens here first, so that a failure or a dry run changes nothing. */
export class Rehearsal {
  readonly ledger: Ledger
  readonly target: Replica
  private readonly start: Vector

  constructor(target: Replica) {
    this.target = target
    this.ledger = new Ledger(target.ledger.report)
    this.ledger.mayElide = true
    this.ledger.merge([encodeUpdate(target.ledger.since())])
    this.start = this.ledger.vector()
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
    if (vet) for (const commit of this.ledger.since(this.start)) vet(commit)
  }

  /** Moves all that was written here to the target, in one step. */
  async perform(options: WaitOptions): Promise<void> {
    const { target } = this
    target.assertOpen()
    const { commits } = target.ledger.merge([encodeUpdate(this.ledger.since(this.start))], MERGED)
    const last = commits.flatMap(({ records }) => records).at(-1)
    if (last) await durable(target.receipt(last.commit), options)
  }
}
