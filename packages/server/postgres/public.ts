export type { PostgresPool } from './database.js'
export { type PostgresOptions, postgresStore } from './postgres-store.js'
