import { onTestFinished } from 'vitest'
import { Hub, memoryStore } from '../../packages/server/index.js'
import { wireEnd } from './devices.js'
import { faultyStore } from './faulty-store.js'

/** Lets every pending promise run. */
export const settle = () => new Promise(setImmediate)

function virtualClock() {
  const timers = new Set()
  let now = 1_800_000_000_000
  return {
    now: () => now,
    after(ms, callback) {
      const timer = { at: now + ms, callback }
      timers.add(timer)
      return () => timers.delete(timer)
    },
    async advance(ms) {
      for (const end = now + ms; ; ) {
        await settle()
        const [due] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)
        now = due?.at ?? end
        if (!due) return
        timers.delete(due)
        due.callback()
      }
    },
  }
}

/** The real server in virtual time, on a store in memory that can be made to fail. */
export function virtualHub({ clock = virtualClock(), store = faultyStore(memoryStore(clock)), ...options } = {}) {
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
