// What React Native gives every app, and the bare engine lacks. No crypto, TextDecoder, Buffer or atob.
import { AbortController } from 'abort-controller/dist/abort-controller'

const host = globalThis
const soon = host.setTimeout
const timers = new Map()
let lastTimer = 0

// The engine's own timers ignore their delay. Nothing in the scenario should need a long one.
host.setTimeout = (call, delay = 0, ...parameters) => {
  const id = ++lastTimer
  timers.set(id, call)
  if (delay < 100) soon(() => timers.get(id)?.(...parameters), 0)
  return id
}
host.clearTimeout = (id) => timers.delete(id)
host.setInterval = () => ++lastTimer
host.clearInterval = host.clearTimeout
host.queueMicrotask = (call) => void Promise.resolve().then(call)
host.console = { log: host.print, warn: host.print, error: host.print }
host.window = host
host.navigator = { product: 'ReactNative' }
host.AbortController = AbortController
