import type { FactweaveError } from '../base/errors.js'

/** A device's disk. Several tabs or processes may have one space open at once. */
export interface Storage {
  /** Does no I/O and cannot fail: each call on the result opens, or reopens, what it needs. */
  open(space: string, events: StorageEvents): SpaceStorage
}

export interface StorageEvents {
  /** Another handle may have appended, compacted or cleared. A hint to `read`. */
  changed(): void
  /** A row failed its checksum and was skipped. */
  damaged(error: FactweaveError): void
  /** Hand over such a row's bytes, and only the commit in which the damage lies is lost. */
  salvage?(bytes: Uint8Array): void
}

/**
 * One handle on a space's log of updates. It checksums what it stores. Every call settles, with
 * `storage_failed` on failure, and a call that failed may be made again. The caller makes one call at a time.
 */
export interface SpaceStorage {
  /** The updates that this handle has neither read nor written. It may repeat some. */
  read(): Promise<Uint8Array[]>
  /** Resolves only once the update would survive a crash. All of it is stored, or none. */
  append(update: Uint8Array): Promise<void>
  /**
   * Replaces the log, atomically and against all other handles, with what `merge` returns when given
   * the unread updates. Afterwards no byte of the old log is left within this storage's reach.
   * With `keepDamaged`, rows that failed their checksum may be set aside for recovery; never pass it when erasing.
   */
  compact(merge: (unread: Uint8Array[]) => Uint8Array, options?: { keepDamaged?: boolean }): Promise<void>
  /**
   * Changes one small named text beside the log, atomically against other handles, and returns it.
   * `undefined` means absent. If `change` returns what it was given, nothing is written.
   */
  note(name: string, change: (text: string | undefined) => string | undefined): Promise<string | undefined>
  /** Deletes the log and the notes, and whatever is named after the space. To other handles, that is no damage. */
  clear(): Promise<void>
  close(): Promise<void>
}
