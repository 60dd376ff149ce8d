export const data = process.env.FACTWEAVE_DATA ?? '.factweave'
export const modelName = process.env.FACTWEAVE_MODEL ?? 'claude-sonnet-4-5'

/** A route handler cannot take a WebSocket, so devices sync over a port of its own. */
export const syncPort = Number(process.env.SYNC_PORT ?? 8787)
export const syncUrl = process.env.SYNC_URL ?? `ws://127.0.0.1:${syncPort}`
