// A process that starts to index a space: `migrating-store.ts <file or URL> <space>`. It is there to be killed.
import { postgresStore } from '../../packages/server/postgres/postgres-store.js'
import { sqliteStore } from '../../packages/server/store/sqlite-store.js'
import { indexOf } from '../../packages/server/store/store-index.js'

const [where, space] = process.argv.slice(2)
await indexOf(where.startsWith('postgres:') ? postgresStore(where) : sqliteStore(where)).follow(space, 0)
