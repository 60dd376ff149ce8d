import { presence } from 'factweave'
import { decodeAwareness, encodeAwareness } from '../../packages/protocol/index.js'
import { device } from '../sync/devices.js'

/** A real client that is present. */
export async function attendee(options, type?) {
  const memory = await device(options)
  return { memory, here: presence(memory, type) }
}

/** Who is seen, as sorted "actor: state" lines. */
export const linesOf = (peers) => peers.map(({ actor, state }) => `${actor}: ${JSON.stringify(state)}`).sort()

/** Sends awareness entries, as `[client, fields]`, from the bare end of a connection. */
export function announce(end, ...entries) {
  end.clock = (end.clock ?? 0) + 1
  const encoded = entries.map(([client, fields]) => ({
    client,
    clock: end.clock,
    json: typeof fields === 'string' ? fields : JSON.stringify(fields),
  }))
  end.send({ type: 'awareness', update: encodeAwareness(encoded) })
}

export const awarenessAt = (end) => end.messages.filter(({ type }) => type === 'awareness')

/** The peers that the bare end of a connection has been told of. */
export function toldTo(end) {
  const entries = awarenessAt(end).flatMap(({ update }) => decodeAwareness(update))
  return [...new Map(entries.map(({ client, json }) => [client, JSON.parse(json)])).values()].filter(Boolean)
}
