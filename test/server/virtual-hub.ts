import { onTestFinished } from 'vitest'
import { Hub, memoryStore } from '../../packages/server/index.js'
import { virtualTime } from '../support/virtual-time.js'
import { wireEnd } from './devices.js'
import { faultyStore } from './faulty-store.js'

/** Lets every pending promise run. */
export const settle = () => new Promise(setImmediate)

/** The real server in virtual time, on a store in memory that can be made to fail. */
export function virtualHub({ clock = virtualTime(), store = faultyStore(memoryStore(clock)), ...options } = {}) {
  const hub = new Hub({ auth: false, store, clock, ...options })
  const events = []
  hub.observe((event) => events.push(event))
  onTestFinished(() => hub.close())

  function dial(space = 'u1') {
    const end = wireEnd((bytes) => listener.receive(bytes))
    const socket = {
      bufferedAmount: 0,
      isPaused: false,
      send: end.heard,
      close: end.ended,
      pause: () => Object.assign(socket, { isPaused: true }),
      resume: () => Object.assign(socket, { isPaused: false }),
    }
    const listener = hub.connect(socket, { space })
    return Object.assign(end, { socket, listener })
  }

  async function joined(token, space) {
    const end = dial(space)
    await end.join(token)
    return end
  }

  return { hub, store, clock, dial, joined, eventsOf: (type) => events.filter((event) => event.type === type) }
}

/** Auth whose token is the grant itself, as JSON, for every space. */
export const plainAuth = { authenticate: ({ token }) => ({ spaces: ['*'], ...JSON.parse(token) }) }
