/**
 * Wraps a store. `faults.write` may be "before" (the lock is never taken), "lost" (it fails after the decision) or
 * "landed" (it is stored, and fails all the same). `faults.read` fails reads. `hold` makes calls wait.
 */
export function faultyStore(store) {
  const faults = { write: undefined, read: false }
  const gates = {}
  const broken = () => new Error('the disk is broken')
  const wrap = (handle) => ({
    faults,
    /** Holds reads, or writes that are decided but not confirmed, until the returned function is called. */
    hold(kind) {
      let release
      gates[kind] = new Promise((resolve) => {
        release = resolve
      })
      return release
    },
    reopen: () => wrap(handle.reopen()),
    async read(space, afterSeq) {
      await gates.read
      if (faults.read) throw broken()
      return handle.read(space, afterSeq)
    },
    async write(space, afterSeq, decide) {
      const fault = faults.write
      if (fault === 'before') throw broken()
      await handle.write(space, afterSeq, (log) => {
        const entry = decide(log)
        return fault === 'lost' ? undefined : entry
      })
      await gates.write
      if (fault) throw broken()
    },
    ...Object.fromEntries(
      ['watch', 'spaces', 'restore', 'revoke', 'revocations', 'close'].map((name) => [name, handle[name].bind(handle)]),
    ),
  })
  return wrap(store)
}
