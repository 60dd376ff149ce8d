import { type Attend, FactweaveError, type Json, type PresentPeer } from '../../core/index.js'
import { MESSAGE_TYPES, presenceLimits, readDenial } from '../../protocol/index.js'
import type { ConnectionOptions } from '../sync/connection.js'

/**
 * Presence on the provider's awareness. The provider sends the local state on each new socket and at each change,
 * takes in the others', and forgets them when the socket closes.
 */
export function devicePresence({ transport, platform, report }: ConnectionOptions, actor: string | undefined): Attend {
  return (show) => {
    const { provider } = transport
    const { awareness, doc, messageHandlers } = provider
    // By this id the server knows the device again on another socket, so it has more bits than Yjs would give it.
    doc.clientID = Math.floor(platform.random() * 2 ** 26) * 2 ** 26 + Math.floor(platform.random() * 2 ** 26)
    awareness.clientID = doc.clientID

    messageHandlers[MESSAGE_TYPES.denied] = (_, decoder) =>
      report(new FactweaveError('limit_exceeded', `The server refused this presence. ${readDenial(decoder)}`))

    awareness.on('update', ({ removed }: { removed: number[] }) => {
      // The server never uses a client id twice, so its clock need not be kept.
      for (const client of removed) awareness.meta.delete(client)
      // Not at once, as the provider may be in the middle of closing a socket.
      Promise.resolve().then(() => {
        const others = [...awareness.getStates()].filter(([client]) => client !== awareness.clientID)
        show(others.map(([, peer]) => peer as PresentPeer))
      })
    })

    let latest: Json | undefined
    let isDue = false
    let sentAt = Number.NEGATIVE_INFINITY
    const send = () => {
      isDue = false
      sentAt = platform.now()
      awareness.setLocalState({ actor, state: latest })
    }
    const set = (state: Json | undefined) => {
      latest = state
      if (isDue) return
      isDue = true
      const { intervalMs } = presenceLimits
      platform.after(Math.min(intervalMs, Math.max(0, sentAt + intervalMs - platform.now())), send, true)
    }
    const renew = () => awareness.setLocalState(awareness.getLocalState())
    // The provider's own answer would repeat every peer's state.
    messageHandlers[MESSAGE_TYPES.queryAwareness] = renew
    // By the higher clock the server tells the next socket from one that lingers.
    provider.on('status', ({ status }) => status === 'disconnected' && renew())
    // The provider needs an entry under the new id before it next closes a socket.
    awareness.setLocalState({ actor })
    return set
  }
}
