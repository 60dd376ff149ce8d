let draining = 0
const immediates = () => process.getActiveResourcesInfo().filter((name) => name === 'Immediate').length

/** Work that only yields to the event loop takes no virtual time, however fast the machine is. */
async function drainPromises() {
  do {
    draining++
    await new Promise((resolve) => setImmediate(resolve))
    draining--
  } while (immediates() > draining)
}

/** A clock that moves only when told to, and runs what is due in a fixed order. */
export function virtualTime(start = Date.UTC(2030, 0, 1)) {
  let now = start
  /** Latest first, so that the next is at the end. */
  const timers: { at: number; call?: () => void }[] = []

  function after(ms: number, call: () => void) {
    const timer = { at: now + Math.max(0, Math.round(ms)), call }
    let [low, high] = [0, timers.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if (timers[middle].at > timer.at) low = middle + 1
      else high = middle
    }
    timers.splice(low, 0, timer)
    return () => {
      timer.call = undefined
    }
  }

  /** Runs for `ms`, or until `isDone`. */
  async function advance(ms: number, isDone = () => false) {
    const end = now + ms
    await drainPromises()
    while (!isDone() && timers.length && timers.at(-1).at <= end) {
      const { at, call } = timers.pop()
      if (!call) continue
      now = Math.max(now, at)
      call()
      await drainPromises()
    }
    if (!isDone()) now = end
  }

  return {
    now: () => now,
    after,
    advance,
    sleep: (ms: number) => new Promise<void>((resolve) => after(ms, resolve)),
    pending: () => timers.filter(({ call }) => call).length,
    /** Moves on with no timer running, as for a phone asleep. */
    jump(ms: number) {
      now += ms
    },
    /** Lets time pass until the promise settles. */
    async until<T>(promise: Promise<T>, limitMs = 300_000): Promise<T> {
      let isSettled = false
      const settle = () => {
        isSettled = true
      }
      promise.then(settle, settle)
      await advance(limitMs, () => isSettled)
      if (!isSettled) throw new Error(`Still waiting after ${limitMs} ms of virtual time.`)
      return promise
    },
  }
}
