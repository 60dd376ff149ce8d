import { indexOf, withIndex } from '../../packages/server/store/store-index.js'

/**
 * Wraps a store. `faults.write` may be "before" (the lock is never taken), "lost" (it fails after the decision) or
 * "landed" (it is stored, and fails all the same). `faults.read` fails reads. `hold` makes calls wait.
 */
export function faultyStore(store, { hasIndex = true } = {}) {
  const faults = { write: undefined, read: false }
  const gates = {}
  const broken = () => new Error('the disk is broken')
  const reading =
    (read) =>
    async (...args) => {
      await gates.read
      if (faults.read) throw broken()
      return read(...args)
    }
  async function writing(write) {
    const fault = faults.write
    if (fault === 'before') throw broken()
    const written = await write((decided) => (fault === 'lost' ? undefined : decided))
    await gates.write
    if (fault) throw broken()
    return written
  }
  const wrapIndex = (index) => ({
    ...index,
    follow: reading((...args) => index.follow(...args)),
    reader: (space) => ({
      find: reading((...args) => index.reader(space).find(...args)),
      read: reading((...args) => index.reader(space).read(...args)),
    }),
    write: (space, afterSeq, decide) =>
      writing((keep) => index.write(space, afterSeq, async (...args) => keep(await decide(...args)))),
  })
  const wrap = (handle) => {
    const index = hasIndex && indexOf(handle)
    return index ? withIndex(wrapLog(handle), wrapIndex(index)) : wrapLog(handle)
  }
  const wrapLog = (handle) => ({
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
    read: reading((...args) => handle.read(...args)),
    write: (space, afterSeq, decide) => writing((keep) => handle.write(space, afterSeq, (log) => keep(decide(log)))),
    ...Object.fromEntries(
      ['watch', 'spaces', 'restore', 'revoke', 'revocations', 'close'].map((name) => [name, handle[name].bind(handle)]),
    ),
  })
  return wrap(store)
}
