import { existsSync, readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { closing, fail } from '../core/index.js'
import { databaseIn, type Store, sqliteStore } from '../server/index.js'
import { type PostgresOptions, type PostgresStore, postgresStore } from '../server/postgres/postgres-store.js'
import { isDamagedFile, SqliteSalvage } from '../server/store/sqlite-salvage.js'
import type { Deletions, Marks, Revocation } from '../server/store/store.js'
import { notify } from './output.js'

export { closing }

export interface StoreFlags {
  data: string
  databaseUrl?: string | undefined
}

/** PostgreSQL if it is named, or else SQLite in the data folder. */
export function storeFor({ data, databaseUrl }: StoreFlags, options?: PostgresOptions): Store {
  return databaseUrl === undefined ? sqliteStore(databaseIn(data)) : postgresStore(databaseUrl, options)
}

/** Whether the flags name a device's file storage, such as `factweave import` fills, and not a server's store. */
export function isDeviceFolder({ data, databaseUrl }: StoreFlags): boolean {
  if (databaseUrl !== undefined || !existsSync(data) || existsSync(databaseIn(data))) return false
  return readdirSync(data).some((name) => existsSync(join(data, name, 'log')))
}

export const existingDatabase = (url: string): PostgresStore => postgresStore(url, { create: false })

/** For commands that must not take a mistyped folder or database for an empty store. */
export function existingStore(flags: StoreFlags): Store {
  if (flags.databaseUrl !== undefined) return existingDatabase(flags.databaseUrl)
  if (!existsSync(databaseIn(flags.data)))
    fail('not_found', `There is no store in ${resolve(flags.data)}. Give the server's --data or --database-url.`)
  return storeFor(flags)
}

/** A store, or what is left of one. */
export interface Readable {
  spaces(): Promise<string[]>
  read(space: string, afterSeq: number): Promise<{ seq: number; updates: readonly Uint8Array[]; isCutShort?: boolean }>
  /** Undefined if they are lost. */
  revocations(): Promise<readonly Revocation[] | undefined>
  readonly deletions?: Deletions | undefined
  /** Stands in for `deletions` in a damaged store. Undefined if they are lost. */
  marks?(): Promise<Marks | undefined>
}

/** If `work` meets a damaged page of a SQLite store, `again` runs on what can still be read. */
export async function readingPastDamage<T>(
  flags: StoreFlags,
  work: (store: Store) => Promise<T>,
  again: (remains: Readable) => Promise<T>,
): Promise<T> {
  try {
    return await closing(existingStore(flags), work)
  } catch (error) {
    if (flags.databaseUrl !== undefined || !isDamagedFile(error)) throw error
    const file = databaseIn(flags.data)
    notify(`warning: ${file} has a damaged page. To mend it, restore a backup of it into an empty folder.`)
    return closing(new SqliteSalvage(file), again)
  }
}
