export { type ErrorCode, FactweaveError } from './base/errors.js'
export type { Json } from './base/json.js'
export type { Time } from './base/time.js'
export type { Unsubscribe, WaitOptions } from './base/wait.js'
export type { Evidence, Source } from './format/record-format.js'
export { type AuditEntry, type AuditOptions, type AuditPage, audit } from './history/audit.js'
export { type EraseOptions, type EraseTarget, type Erasure, erase } from './history/erase.js'
export { type Difference, diff, history } from './history/history.js'
export { loadAndErase } from './history/load-and-erase.js'
export { loadHistory } from './history/load-history.js'
export { type RevertOptions, type RevertTarget, revert } from './history/revert.js'
export { type Unreadable, unreadable } from './history/unreadable.js'
export type { PresentPeer } from './replica/presence.js'
export type { SpaceStorage, Storage, StorageEvents } from './replica/storage.js'
export type {
  AnyMemory,
  Change,
  ClaimOptions,
  Memory,
  PinOptions,
  Receipt,
  Status,
  SyncPoint,
  Transaction,
  View,
  WriteOptions,
} from './replica/types.js'
export type { Declaration, DeclarationOptions, Declarations, Schema, Was } from './schema/declaration.js'
export { counter, type FactOptions, fact, list, max, min, set } from './schema/declarations.js'
export type { EntryOf, InputOf, KeyOf, ValueOf } from './schema/key-types.js'
export type { Claim, Conflict, Explanation, LossReason, Reader, Violation } from './schema/reader.js'
export { defineSchema, type Invariant } from './schema/schema.js'
export { text } from './schema/text/text.js'
