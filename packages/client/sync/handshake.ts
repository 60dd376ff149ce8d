import { decodeUpdate, fail } from '../../core/index.js'
import type { Message } from '../../protocol/index.js'

/**
 * A server sends its welcome, the pieces of its answer and the reply, in that order, and only then anything else.
 * So a message out of turn shows that a frame was lost, where a deadline could not tell a loss from a slow download.
 */
export function checkTurn(message: Message, isWelcomed: boolean): void {
  // An empty update is a heartbeat.
  const isAnswer = message.type === 'reply' || (message.type === 'update' && decodeUpdate(message.update).length > 0)
  if (message.type !== 'welcome' && !(isWelcomed && isAnswer)) failHandshake()
}

export function failHandshake(): never {
  return fail('connection_failed', 'Part of the handshake was lost.')
}
