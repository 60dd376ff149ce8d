export type { Authenticate, AuthOptions, RevokeTarget } from './auth/gate.js'
export type { Grant } from './auth/grant.js'
export { loadSecret } from './auth/secret-file.js'
export { type SignOptions, signToken } from './auth/tokens.js'
export type { AnswerOptions, AskedThread } from './feed/answering.js'
export type { Expired, ExpireNowOptions, ExpireOptions, ExpiryPolicy, ExpiryReport } from './feed/expiry.js'
export type { Feed, FeedChange, FeedOptions } from './feed/feed-runner.js'
export type { HttpOptions } from './http/handler.js'
export type { Limits } from './limits.js'
export type { Logger } from './metrics/logs.js'
export type { MetricsOptions } from './metrics/monitor.js'
export type { ListenOptions } from './net/endpoint.js'
export type { AdmitOptions, Handed } from './peer/admit-handoff.js'
export type { PeerOptions } from './peer/open-peer.js'
export type { PostgresPool } from './postgres/database.js'
export { type PostgresOptions, type PostgresStore, postgresStore } from './postgres/postgres-store.js'
export { createServer, type Server, type ServerOptions } from './server.js'
export type { Credentials } from './session/socket.js'
export type { CopySource } from './store/copy-store.js'
export { copyStore } from './store/copy-store.js'
export type { MemoryStore } from './store/memory-store.js'
export { memoryStore } from './store/memory-store.js'
export { sqliteStore } from './store/sqlite-store.js'
export type {
  Channel as StoreChannel,
  Entry as StoreEntry,
  Hint as StoreHint,
  Log as StoreLog,
  Revocation,
  SpaceLog,
  Store,
} from './store/store.js'
