import { type Ask, asError, FactweaveError, type Found } from '../../core/index.js'
import { findNearest } from '../meaning/nearest.js'
import { SpaceVectors } from '../meaning/space-vectors.js'
import { findWordsIn } from '../words/ledger-words.js'
import { type Answer, answerFromIndex, answerFromLedger, isTextQuery, type PlainAsk } from './archive.js'
import type { Keeper } from './keeper.js'
import type { RoomLedger } from './room-ledger.js'
import type { Task } from './task.js'

const stopped = () => new FactweaveError('closed', 'The server has stopped.')

/** The room as an answer needs it. Any of its properties may change while an answer waits. */
interface AskedRoom {
  readonly ledger: RoomLedger
  readonly epoch: string | undefined
  readonly isBusy: boolean
  enqueue(task: Task): void
  ask(ask: PlainAsk): Promise<Answer>
}

/** Answers what a room is asked: from its ledger, from the store's index, or from the space's vectors. */
export class Answerer {
  private isClosed = false
  private readonly vectors = new SpaceVectors((ask) => this.room.ask(ask))
  private readonly room: AskedRoom
  private readonly keeper: Keeper
  private readonly blame: (cause: unknown) => FactweaveError

  /** `blame` reports a failed read of the index, and gives the error for whoever asked. */
  constructor(room: AskedRoom, keeper: Keeper, blame: (cause: unknown) => FactweaveError) {
    this.room = room
    this.keeper = keeper
    this.blame = blame
  }

  /** Calls `done` in a task of the room. */
  answer(ask: Ask | PlainAsk, done: (answer: Answer) => void, failed: (error: FactweaveError) => void): void {
    const { query } = ask
    if (query?.of !== 'near') this.answerPlain({ ...ask, query }, done, failed)
    else
      findNearest(query, this.vectors, async (picked) => (await this.room.ask({ query: picked })).found).then(
        (found) =>
          this.isClosed
            ? failed(stopped())
            : this.room.enqueue({ isLight: true, done: () => done({ found, pieces: [] }), failed }),
        (cause) => failed(asError(cause, 'storage_failed', 'The store failed')),
      )
  }

  private answerPlain(ask: PlainAsk, done: (answer: Answer) => void, failed: (error: FactweaveError) => void): void {
    const { reader } = this.keeper
    if (!reader) {
      const { query } = ask
      const finish = (searched?: Found) =>
        this.room.enqueue({ done: () => done(answerFromLedger(this.room.ledger, ask, searched)), failed })
      if (!query || !isTextQuery(query)) finish()
      else
        this.room.enqueue({
          done: () =>
            void findWordsIn(this.room.ledger, query).then(
              (found) => (this.isClosed ? failed(stopped()) : finish(found)),
              failed,
            ),
          failed,
        })
      return
    }
    // The index is read outside the queue, so that no write waits for it.
    const look = () => {
      const { epoch } = this.room
      const check = ({ found, pieces }: Answer) =>
        this.room.epoch === epoch ? done({ found, pieces: this.room.ledger.living(pieces) }) : look()
      answerFromIndex(reader, ask).then(
        (answer) => (this.isClosed ? failed(stopped()) : this.room.enqueue({ done: () => check(answer), failed })),
        (cause) => failed(this.isClosed ? stopped() : this.blame(cause)),
      )
    }
    if (this.room.isBusy || this.room.epoch === undefined) this.room.enqueue({ isLight: true, done: look, failed })
    else look()
  }

  /** They are kept between searches, so call this when something in the space dies, or its ledger is dropped. */
  forgetVectors(): void {
    this.vectors.forget()
  }

  /** A read that is under way fails when it ends, and gives the room no further task. */
  close(): void {
    this.isClosed = true
  }
}
