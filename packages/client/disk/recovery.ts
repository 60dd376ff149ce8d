import {
  type Commit,
  covers,
  FactweaveError,
  isWrittenHere,
  type Ledger,
  type Position,
  reissueStranded,
  type StoredRecord,
  strandedIn,
  UNMEASURED,
  Writer,
} from '../../core/index.js'
import type { ServerClock } from '../sync/server-clock.js'
import type { ServerSync } from '../sync/server-sync.js'
import type { Bookmark } from './bookmark.js'

export interface RecoveryOptions {
  ledger: Ledger
  writer: Writer
  server: ServerSync | undefined
  bookmark: Bookmark
  clock: ServerClock
}

/** A copy has the date of its original, wherever that was written. */
const isFromServer = (record: StoredRecord) => record.offset !== UNMEASURED && !record.fields.was

/** Another device's records are its own to deliver. Nobody can copy a server's, or those of a later format. */
const mayCopy = (records: StoredRecord[]) =>
  (records.some(isWrittenHere) || !records.some(isFromServer)) &&
  !records.some(({ type }) => ['unknown', 'refusal', 'binding'].includes(type))

/**
 * A record waits for its writer's earlier ones, so a damaged row strands all that its writer saved later.
 * Where the server cannot fill the gap, this writes them again.
 */
export class Recovery {
  private readonly options: RecoveryOptions
  /** The writers that the disk has left waiting, and whether it had reported damage by then. */
  private readonly suspects = new Map<number, boolean>()
  private known: { waiting: readonly Commit[]; stranded: [number, StoredRecord[]][] } | undefined

  constructor(options: RecoveryOptions) {
    this.options = options
  }

  /** Call it after rows were applied, with what was waiting before. */
  loaded(before: readonly Commit[], isDamaged: boolean): void {
    const old = new Set(before)
    for (const piece of this.options.ledger.behindGaps())
      if (!old.has(piece)) this.suspects.set(piece.writer, isDamaged || !!this.suspects.get(piece.writer))
  }

  /** Stranded commits that the server is not known to have. */
  get unsent(): number {
    const records = this.stranded.flatMap(([, own]) => own).filter((record) => !this.wasSent(record))
    return new Set(records.map(({ commit }) => commit)).size
  }

  get isDue(): boolean {
    return this.stranded.some(this.isLost)
  }

  /** Best called with the storage to itself, so that of several tabs only one makes copies. */
  run(): void {
    const { ledger, writer, clock } = this.options
    const records = this.stranded.filter(this.isLost).flatMap(([, own]) => own)
    if (!records.length) return
    clock.redate(records)
    const writers = new Map([undefined, writer.author.actor].map((actor) => [actor, writer]))
    const { commits, erased } = reissueStranded(ledger, records, ({ actor }) => {
      if (!writers.has(actor)) writers.set(actor, new Writer({ actor }, writer.random))
      return writers.get(actor) as Writer
    })
    const count = commits.filter((commit) => commit.clock).length
    if (count) {
      const message = 'Damage on this device cost at least one saved write, which no server is known to have.'
      ledger.report(new FactweaveError('storage_failed', `${message} The ${count} commit(s) after it were recovered.`))
    }
    if (erased)
      ledger.report(new FactweaveError('erased', `An erasure removed ${erased} commit(s) that damage had held up.`))
  }

  private get stranded(): [number, StoredRecord[]][] {
    const waiting = this.options.ledger.behindGaps()
    if (!this.suspects.size) return []
    if (this.known?.waiting !== waiting) {
      const isOurs = ([writer, own]: [number, StoredRecord[]]) => this.suspects.has(writer) && mayCopy(own)
      this.known = { waiting, stranded: [...strandedIn(waiting)].filter(isOurs) }
    }
    return this.known.stranded
  }

  private wasSent(position: Position): boolean {
    const { vector } = this.options.bookmark
    return !!vector && covers(vector, position)
  }

  /** Whether the gap before these records is there to stay, as far as can be told. */
  private readonly isLost = ([writer, records]: [number, StoredRecord[]]): boolean => {
    const { ledger, server, bookmark } = this.options
    const { actor } = ledger.authorOf(writer)
    // Whoever used this device before is not spoken for.
    if (server && actor !== undefined && actor !== this.options.writer.author.actor) return false
    if (server?.uploader) return true
    if (this.wasSent({ writer, clock: ledger.clockOf(writer) }) || (server && !bookmark.vector)) return false
    // The bookmark can be behind, so a server that may have had the write gets one attempt to say.
    if (server && !bookmark.isUnused && !server.connection.error) return false
    return !!this.suspects.get(writer) || records.some(isWrittenHere)
  }
}
