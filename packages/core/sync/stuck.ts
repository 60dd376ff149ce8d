import { FactweaveError } from '../base/errors.js'
import { type Commit, isWrittenHere, type StoredRecord } from '../format/record.js'
import { reissueStranded } from '../reissue/stranded.js'
import type { SyncState } from './sync-state.js'

/** The first records of the writers whose loss has been reported. */
const reported = new WeakSet<StoredRecord>()

/**
 * After a restore, the server may lack history that this replica has unloaded. Nothing that its writer wrote later can
 * be sent, and to call it deleted would take it from whoever still has it. So this writes its own later
 * records again, says what is lost, and leaves the gap for a device that can fill it.
 */
export function rewriteStuck(state: SyncState, stuck: readonly Commit[]): void {
  const { ledger, writer } = state
  const writers = new Set(stuck.map((commit) => commit.writer))
  const isOwn = (record: StoredRecord) => !record.gone && isWrittenHere(record) && state.mayReissue(record)
  writer.retire(writers)
  const own = stuck.flatMap(({ records }) => records).filter((record) => record.clock && isOwn(record))
  const news = [...writers].flatMap((id) => ledger.within([id, 0, 1])).filter((one) => isOwn(one) && !reported.has(one))
  for (const first of news) reported.add(first)
  if (!reissueStranded(ledger, own, () => writer).commits.length && !news.length) return
  const what = 'A restore of the server has lost history that this memory wrote and no longer holds'
  ledger.report(new FactweaveError('missing_records', `${what}. Any later writes were sent again.`))
}
