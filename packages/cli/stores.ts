import { existsSync, readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fail } from '../core/index.js'
import { databaseIn, type Store, sqliteStore } from '../server/index.js'
import { type PostgresStore, postgresStore } from '../server/postgres/public.js'

export interface StoreFlags {
  data: string
  databaseUrl?: string | undefined
}

/** PostgreSQL if it is named, or else SQLite in the data folder. */
export function storeFor({ data, databaseUrl }: StoreFlags): Store {
  return databaseUrl === undefined ? sqliteStore(databaseIn(data)) : postgresStore(databaseUrl)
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

export async function closing<Resource extends { close(): Promise<void> }, T>(
  resource: Resource,
  work: (resource: Resource) => Promise<T>,
): Promise<T> {
  try {
    return await work(resource)
  } finally {
    await resource.close()
  }
}
