import { asError, FactweaveError, quote, type StorageEvents, unseal } from '../core/index.js'

/** Says that some of what was stored for a space can no longer be read. */
export function damage(space: string, what: string): FactweaveError {
  return new FactweaveError('storage_failed', `Space ${quote(space)}: ${what}. Sync to get back what the server has.`)
}

/** The contents of the sealed rows that are whole. A row in a later format throws, so that nothing overwrites it. */
export function unsealRows(rows: readonly unknown[], space: string, events: StorageEvents): Uint8Array[] {
  return rows.flatMap((row) => {
    try {
      return [unseal(row as Uint8Array)]
    } catch (error) {
      if ((error as FactweaveError).code === 'unsupported_version') throw error
      events.damaged(damage(space, 'a stored row is damaged and was skipped'))
      if (ArrayBuffer.isView(row)) events.salvage?.(row as Uint8Array)
      return []
    }
  })
}

export function storageError(cause: unknown, where: string, space: string): FactweaveError {
  return asError(cause, 'storage_failed', `${where} failed for space ${quote(space)}`)
}
