export { type ErrorCode, FactweaveError } from './base/errors.js'
export type { Json } from './base/json.js'
export type { Time } from './base/time.js'
export type { Unsubscribe, WaitOptions } from './base/wait.js'
export type { Evidence, Source } from './format/record-format.js'
export { type AuditEntry, type AuditOptions, type AuditPage, audit } from './history/audit.js'
export { type EraseOptions, type EraseTarget, type Erasure, erase } from './history/erase.js'
export { type Difference, diff, history } from './history/history.js'
export { type RevertOptions, type RevertTarget, revert } from './history/revert.js'
export type { SpaceStorage, Storage, StorageEvents } from './replica/storage.js'
export { counter, type FactOptions, fact, list, max, min, set } from './schema/declarations.js'
export type { EntryOf, InputOf, KeyOf, ValueOf } from './schema/key-types.js'
export {
  type Declaration,
  type DeclarationOptions,
  type Declarations,
  defineSchema,
  type Invariant,
  type Schema,
} from './schema/schema.js'
export * from './schema/text/public.js'
export type {
  AnyMemory,
  Change,
  Claim,
  ClaimOptions,
  Conflict,
  Explanation,
  LossReason,
  Memory,
  PinOptions,
  Reader,
  Receipt,
  Status,
  SyncPoint,
  Transaction,
  View,
  Violation,
  WriteOptions,
} from './schema/types.js'
