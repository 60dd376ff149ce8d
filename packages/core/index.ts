// What the other folders may use. Only packages/index.ts decides what is public.
export { checkFields } from './base/arguments.js'
export * from './base/base64.js'
export { Emitter, type Report } from './base/emitter.js'
export { asError, type ErrorCode, FactweaveError, fail, quote } from './base/errors.js'
export { countBefore, getOrAdd, pushTo } from './base/groups.js'
export {
  byteLength,
  canonical,
  canonicalJson,
  compareText,
  isObject,
  type Json,
  parseJson,
  sameJson,
} from './base/json.js'
export { limits } from './base/limits.js'
export { checkSpelling } from './base/spelling.js'
export { type Time, toMillis } from './base/time.js'
export { LONGEST_TIMER_MS, startTimer } from './base/timer.js'
export { bounded, callWithin, type Unsubscribe, type WaitOptions, waitUntil, within } from './base/wait.js'
export {
  bytesOf,
  chunkCommits,
  type Grouped,
  groupCommits,
  parseRuns,
  rangesOf,
  refusalFields,
} from './format/commits.js'
export * from './format/ids.js'
export { type Offset, offsetOf, UNMEASURED } from './format/offset.js'
export { writtenAt } from './format/offset-spans.js'
export * from './format/record.js'
export * from './format/record-format.js'
export { encodeChecked, salvage } from './format/salvage.js'
export { crc32, seal, unseal } from './format/seal.js'
export { subjects, subjectsOf, subjectsOfThread, threadScope } from './format/subjects.js'
export { decodeUpdate, encodeDated, encodeUpdate, RECORDS_MAP, widthOf } from './format/update-codec.js'
export { formatVersion, parseVersion, type Version } from './format/version.js'
export { type AuditEntry, type AuditOptions, type AuditPage, audit } from './history/audit.js'
export { type EraseOptions, type EraseTarget, type Erasure, erase } from './history/erase.js'
export { type Difference, diff, history, presentOf } from './history/history.js'
export { prunableClaims, stagePrune } from './history/prunable.js'
export { type RevertOptions, type RevertTarget, revert } from './history/revert.js'
export { type WriteEvent, watchWrites } from './history/write-events.js'
export { placesOf, recordsCiting } from './ledger/citations.js'
export type { Cursor } from './ledger/cursor.js'
export { assertStanding, carriersOf, failureOf, hasArrived } from './ledger/fate.js'
export { type Applied, Ledger, LOCAL } from './ledger/ledger.js'
export { Writer, writerIdOf } from './ledger/writer.js'
export { echoesOf, prunesOfEchoes } from './reissue/echoes.js'
export { EraseOrder } from './reissue/order.js'
export { giveUp, isWrittenHere } from './reissue/own-writes.js'
export { linksIn } from './reissue/references.js'
export { stageCopies } from './reissue/reissue.js'
export { reissue, rescue } from './reissue/rescue.js'
export { outrunRetractions } from './reissue/retractions.js'
export { reissueStranded, strandedIn } from './reissue/stranded.js'
export { saidAfterErasure } from './reissue/survivors.js'
export { assertNotRefused, awaitDemand, type Demand, type DemandOptions, demandOf } from './replica/demand.js'
export { type ClaimPlan, type CommitOptions, Draft } from './replica/draft.js'
export { guardsHold } from './replica/guards.js'
export { assertOwner, createMemory, MERGED, replicaOf, subjectsToErase } from './replica/memory.js'
export { CONSOLIDATED, NOTE, type Note, noteOf, pendingNotes, pendingRecord } from './replica/notes.js'
export { Pin, pinOf } from './replica/pin.js'
export type { Attend, PresentPeer } from './replica/presence.js'
export type { RecordOptions } from './replica/provenance.js'
export { DEFAULT_WAIT_MS, Replica, type ReplicaOptions } from './replica/replica.js'
export type * from './replica/storage.js'
export type { SyncLink, SyncOptions } from './replica/sync-link.js'
export type * from './replica/types.js'
export type * from './schema/declaration.js'
export { counter, declare, type FactOptions, fact, list, max, min, set } from './schema/declarations.js'
export { describeClaim } from './schema/explain.js'
export { inferSchema } from './schema/infer-schema.js'
export { ANY_TIME, KeyState } from './schema/key-state.js'
export type * from './schema/key-types.js'
export { setRule } from './schema/merge-rules.js'
export type * from './schema/reader.js'
export * from './schema/schema.js'
export type { StateCache } from './schema/state-cache.js'
export { diffLines } from './schema/text/line-diff.js'
export { endOf } from './schema/text/line-format.js'
export * from './schema/text/public.js'
export { Outbox } from './sync/outbox.js'
export { SyncState } from './sync/sync-state.js'
