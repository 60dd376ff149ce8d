export type { PostgresPool } from './database.js'
export { type PostgresOptions, type PostgresStore, postgresStore } from './postgres-store.js'
