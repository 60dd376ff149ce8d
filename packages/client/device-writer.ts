import {
  type Author,
  bytesOf,
  type Commit,
  type Fields,
  isDeletion,
  type Ledger,
  type Random,
  type StoredRecord,
  Writer,
} from '../core/index.js'
import { wireLimits } from '../protocol/index.js'
import type { ServerSync } from './sync/server-sync.js'

/**
 * A writer's commits reach the server in order, so in a full space a deletion would wait behind the very writes that
 * it makes room for. Where that may happen, this writes the deletion under a second id, which can overtake them.
 * So it does behind unloaded history, which a restore may lose: the server could then never judge the deletion.
 */
export class DeviceWriter extends Writer {
  /** The last unsent commit that each such deletion was written ahead of. */
  readonly overtaken = new Map<string, Commit>()
  private readonly second: Writer
  private readonly server: () => ServerSync | undefined
  private lastId = 0
  private isOvertaking = false

  constructor(author: Author, random: Random, server: () => ServerSync | undefined) {
    super(author, random)
    this.second = new Writer(author, random)
    this.server = server
  }

  override rename(actor: string): void {
    super.rename(actor)
    this.second.rename(actor)
  }

  override retire(ids: ReadonlySet<number>): void {
    super.retire(ids)
    this.second.retire(ids)
  }

  override draft(ledger: Ledger, index: number, fields: Fields): StoredRecord {
    if (index === 0) this.isOvertaking = isDeletion({ type: fields.t }) && (this.mayBeStuck || this.hasUnloaded(ledger))
    return this.isOvertaking ? this.second.draft(ledger, index, fields) : super.draft(ledger, index, fields)
  }

  override finish(records: readonly StoredRecord[]): Commit[] {
    const { id, writer } = records[0] as StoredRecord
    if (!this.isOvertaking) {
      this.lastId = writer
      return super.finish(records)
    }
    const commits = this.second.finish(records)
    for (const last of this.unsent.slice(-1)) this.overtaken.set(id, last)
    return commits
  }

  private get unsent(): readonly Commit[] {
    return this.server()?.outbox.commits.get(this.lastId) ?? []
  }

  private hasUnloaded(ledger: Ledger): boolean {
    return ledger.elided > 0 && ledger.elidedIn([[this.lastId, 0, ledger.clockOf(this.lastId)]]).length > 0
  }

  /** A device that is offline cannot know that the space is full. Less than one piece goes along with the deletion. */
  private get mayBeStuck(): boolean {
    let room = this.server()?.connection.isFull ? 0 : wireLimits.chunkBytes
    return this.unsent.some((commit) => {
      room -= bytesOf(commit)
      return room < 0
    })
  }
}
