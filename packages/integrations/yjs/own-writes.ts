import {
  type Applied,
  giveUp,
  isWrittenHere,
  LOCAL,
  type Replica,
  rescue,
  type StoredRecord,
} from '../../core/index.js'

/**
 * Answers for a memory's own writes where no server does. A doc acknowledges nothing, so each write counts as
 * unsent: if an erasure that had not seen it takes it, the writer is told, whatever the clocks say.
 */
export function guardDocWrites({ ledger, writer }: Replica, applied: Applied, hasStorage: boolean): void {
  if (applied.origin === LOCAL || !applied.removed.length) return
  const { actor } = writer.author
  // A storage remembers what was written here. Without one, only the actor tells after a reload. With no actor
  // either, whatever was here before the erasure may be ours.
  const mayBeEarlierWrite = (record: StoredRecord) =>
    !hasStorage && record.actor === actor && (actor !== undefined || record.arrival < applied.start)
  const isOwn = (record: StoredRecord) =>
    isWrittenHere(record) ? record.actor === undefined || record.actor === actor : mayBeEarlierWrite(record)

  const { lost } = rescue(ledger, applied, { answersFor: isOwn, writerFor: () => writer })
  const missed = lost.map(({ record }) => record).filter(isOwn)
  // Once a commit is given up on every replica, none is told of it again. So that is left to one that surely wrote it.
  const news = giveUp(ledger, missed, missed.every(isWrittenHere) ? writer : undefined)
  if (news) ledger.report(news)
}
