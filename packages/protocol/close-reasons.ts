/**
 * WebSocket close codes. As in y-websocket, 4400 to 4499 mean that trying again unchanged is useless.
 * Any other code means: come back, with back-off. No close ever costs a client a commit.
 */
export const CLOSE = {
  shuttingDown: 1001,
  /** The token ran out. Fetch another, and come back. */
  tokenExpired: 4001,
  /** An upload did not follow on from what the server holds. A new handshake mends that. */
  gap: 4002,
  rateLimited: 4003,
  /** The client read too slowly, or fell silent. */
  tooSlow: 4004,
  /** The store failed, or the server is at its limit of connections. */
  unavailable: 4005,
  /** The space is over its size limit. */
  quota: 4006,
  /** The store's epoch changed under the connection. */
  restored: 4007,
  malformed: 4400,
  unauthorized: 4401,
  forbidden: 4403,
  /** The space was deleted, and the device is to clear itself. */
  deleted: 4410,
  unsupportedVersion: 4426,
} as const

/** Why a caller who gave no token is turned away. A client that sent one can tell by it that its hello was lost. */
export const NO_TOKEN = 'This server needs a token.'

/**
 * How the reason starts when an app is too old. The code is `unsupportedVersion`, which the first release also knows as
 * final.
 */
export const UPGRADE = 'Upgrade the app.'

export type CloseReason = keyof typeof CLOSE

export function isFatalClose(code: number): boolean {
  return code >= 4400 && code < 4500
}
