export { type KeyValueOptions, type KeyValueStore, keyValueStorage } from './phone/key-value.js'
export { type SqliteDatabase, type SqliteOptions, sqliteStorage } from './phone/sqlite.js'
