import { FactweaveError, type Storage } from '../../packages/core/index.js'

/**
 * One space's disk, in memory. A handle's `gate(call, act)` decides when a call takes effect, and
 * whether it fails before or after that.
 */
export function memoryDisk() {
  const disk = {
    rows: [] as Uint8Array[],
    notes: new Map<string, string>(),
    /** Every call that changed something. */
    writes: [] as string[],
    /** Calls of these names fail. */
    broken: new Set<string>(),
    text: () => Buffer.concat(disk.rows).toString('latin1') + [...disk.notes.values()].join(),
    storage,
  }
  const listeners = new Set<() => void>()

  function storage({ gate = async (_call, act) => act(), hint = queueMicrotask } = {}): Storage {
    return {
      open(_space, events) {
        const seen = new WeakSet<Uint8Array>()
        const listener = () => hint(() => listeners.has(listener) && events.changed())
        listeners.add(listener)
        const unread = () => disk.rows.filter((row) => !seen.has(row))
        const replace = (name, rows, known) => {
          disk.rows = rows
          disk.writes.push(name)
          seen.add(known)
          for (const other of listeners) if (other !== listener) other()
        }
        const call = (name, act) =>
          gate(name, () => {
            if (disk.broken.has(name)) throw new FactweaveError('storage_failed', `The disk failed to ${name}.`)
            return act()
          })
        return {
          async read() {
            const rows = await call('read', unread)
            for (const row of rows) seen.add(row)
            return rows
          },
          append: (update) => call('append', () => replace('append', [...disk.rows, update], update)),
          compact: (merge) =>
            call('compact', () => {
              const all = merge(unread())
              replace('compact', [all], all)
            }),
          note: (name, change) =>
            call('note', () => {
              const text = change(disk.notes.get(name))
              if (text !== disk.notes.get(name)) disk.writes.push('note')
              if (text === undefined) disk.notes.delete(name)
              else disk.notes.set(name, text)
              return text
            }),
          clear: () =>
            call('clear', () => {
              disk.notes.clear()
              replace('clear', [], new Uint8Array())
            }),
          close: async () => void listeners.delete(listener),
        }
      },
    }
  }
  return disk
}
