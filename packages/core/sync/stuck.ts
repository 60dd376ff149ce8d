import { FactweaveError } from '../base/errors.js'
import { type Commit, isWrittenHere, type StoredRecord } from '../format/record.js'
import { reissueStranded } from '../reissue/stranded.js'
import type { SyncState } from './sync-state.js'

/**
 * After a restore, the server may lack history that this replica has unloaded. Nothing that its writer wrote later can
 * be sent, and to call it deleted would take it from whoever still has it. So this writes its own later
 * records again, and leaves the gap for a device that can fill it. `isNews` says that this is its first sync since the restore.
 */
export function rewriteStuck(state: SyncState, stuck: readonly Commit[], isNews?: boolean): void {
  const { ledger, writer } = state
  const isOwn = (record: StoredRecord) => !record.gone && isWrittenHere(record) && state.mayReissue(record)
  writer.retire(new Set(stuck.map((commit) => commit.writer)))
  const later = stuck.flatMap(({ records }) => records).filter((record) => record.clock && isOwn(record))
  const isOwnLoss = isNews && stuck.some((commit) => ledger.within([commit.writer, 0, 1]).some(isOwn))
  if (!reissueStranded(ledger, later, () => writer).commits.length && !isOwnLoss) return
  const what = 'A restore of the server has lost history that this memory wrote and had unloaded'
  ledger.report(new FactweaveError('missing_records', `${what}. Any later writes were sent again.`))
}
