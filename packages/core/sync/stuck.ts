import { FactweaveError } from '../base/errors.js'
import { type Commit, isWrittenHere } from '../format/record.js'
import { reissueStranded } from '../reissue/stranded.js'
import type { SyncState } from './sync-state.js'

/**
 * After a restore, the server may lack history that this replica has unloaded. Nothing that its writer wrote later can
 * be sent, and to call it deleted would take it from whoever still has it. So this writes its own later
 * records again, and leaves the gap for a device that can fill it.
 */
export function rewriteStuck(state: SyncState, stuck: readonly Commit[]): void {
  const { ledger, writer } = state
  writer.retire(new Set(stuck.map((commit) => commit.writer)))
  const own = stuck
    .flatMap(({ records }) => records)
    .filter((record) => record.clock && !record.gone && isWrittenHere(record) && state.mayReissue(record))
  if (!reissueStranded(ledger, own, () => writer).commits.length) return
  const what = 'A restore of the server has lost history that this memory no longer holds'
  ledger.report(new FactweaveError('missing_records', `${what}. What it wrote after that was sent again.`))
}
