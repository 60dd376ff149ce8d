export { counter, type FactOptions, fact, list, max, min, set } from './declarations.js'
export { type ErrorCode, FactweaveError } from './errors.js'
export { type AuditEntry, type AuditOptions, type AuditPage, audit } from './history/audit.js'
export { type EraseOptions, type EraseTarget, type Erasure, erase } from './history/erase.js'
export { type Difference, diff, history } from './history/history.js'
export { type RevertOptions, type RevertTarget, revert } from './history/revert.js'
export type { Json } from './json.js'
export type { EntryOf, InputOf, KeyOf, ValueOf } from './key-types.js'
export type { Evidence, Source } from './record-format.js'
export {
  type Declaration,
  type DeclarationOptions,
  type Declarations,
  defineSchema,
  type Invariant,
  type Schema,
} from './schema.js'
export type { SpaceStorage, Storage, StorageEvents } from './storage.js'
export * from './text/public.js'
export type { Time } from './time.js'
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
} from './types.js'
export type { Unsubscribe, WaitOptions } from './wait.js'
