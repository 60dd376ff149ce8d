import type { Storage } from 'factweave'

/** The disk of a story's device. It lasts as long as the story, so a tab that closes leaves nothing in the browser. */
export function tabStorage(): Storage {
  let log: Uint8Array[] = []
  const notes = new Map<string, string | undefined>()
  return {
    open: () => ({
      read: async () => [...log],
      append: async (update) => void log.push(update),
      async compact(merge) {
        log = [merge(log)]
      },
      note: async (name, change) => notes.set(name, change(notes.get(name))).get(name),
      async clear() {
        log = []
        notes.clear()
      },
      async close() {},
    }),
  }
}
