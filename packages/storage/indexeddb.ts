// y-indexeddb's layout, without its class: that writes from a Y.Doc listener, where no commit or abort can be seen.
import { fail, type SpaceStorage, type Storage, type StorageEvents, seal, startTimer, within } from '../core/index.js'
import { damage, storageError, unsealRows } from './rows.js'

export interface IndexedDbOptions {
  /** A space's database is named `<prefix>:<space>`. Two prefixes are two separate replicas. Default: `factweave`. */
  prefix?: string | undefined
  /** How long the database may take to open. A transaction may take six times as long. Default: 10 s. */
  timeoutMs?: number | undefined
}

const FORMAT = 1
/** What a handle tells the other tabs when it has cleared the space. After any other change it tells them 0. */
const CLEARED = 1
const UPDATES = 'updates'
const NOTES = 'custom'

/** Stores each space in an IndexedDB database, which all tabs of the origin share. */
export function indexedDbStorage({ prefix = 'factweave', timeoutMs = 10_000 }: IndexedDbOptions = {}): Storage {
  return { open: (space, events) => openSpace(`${prefix}:${space}`, space, events, timeoutMs) }
}

/** Passes a request's result to the next step, inside the same transaction. */
type Then = <T>(request: IDBRequest<T>, step: (result: T) => void) => void

function openSpace(name: string, space: string, events: StorageEvents, timeoutMs: number): SpaceStorage {
  let database: IDBDatabase | undefined
  let channel: BroadcastChannel | undefined
  /** This handle has read or written every row up to this key. Keys only grow while it is connected. */
  let lastKey = 0
  let hasOpened = false
  let deleted = false

  const disconnect = () => {
    database?.close()
    database = undefined
  }

  /** The database is going on purpose, so to find it gone is no damage. */
  const cleared = () => {
    deleted = hasOpened = false
  }

  const connect = () =>
    new Promise<IDBDatabase>((resolve, reject) => {
      if (!globalThis.indexedDB) throw new Error('it is not available here, so nothing is saved on this device')
      const request = indexedDB.open(name, FORMAT)
      const cancel = startTimer(timeoutMs, () => {
        request.onsuccess = () => request.result.close()
        reject(new Error(`it did not open in ${timeoutMs} ms; close this site's other tabs`))
      })
      request.onupgradeneeded = () => {
        request.result.createObjectStore(UPDATES, { autoIncrement: true })
        request.result.createObjectStore(NOTES)
        deleted ||= hasOpened
      }
      request.onerror = () => {
        cancel()
        reject(request.error)
      }
      request.onsuccess = () => {
        cancel()
        request.result.onversionchange = () => {
          deleted = true
          // `clear` empties it first. The deletion, and so the next opening, waits for this last look.
          const stores = request.result.transaction([UPDATES, NOTES])
          const counts = [UPDATES, NOTES].map((store) => stores.objectStore(store).count())
          stores.oncomplete = () => counts.some(({ result }) => result) || cleared()
          disconnect()
        }
        resolve(request.result)
      }
    })

  async function begin(mode: IDBTransactionMode): Promise<IDBTransaction> {
    const start = (open: IDBDatabase) => open.transaction([UPDATES, NOTES], mode, { durability: 'strict' })
    try {
      if (database) return start(database)
    } catch {
      // The browser closed it, as WebKit does in a background tab.
    }
    if (!channel && typeof BroadcastChannel !== 'undefined') {
      channel = new BroadcastChannel(name)
      channel.onmessage = ({ data }) => {
        if (data === CLEARED && !database) cleared()
        events.changed()
      }
      ;(channel as { unref?(): void }).unref?.()
    }
    database = await connect()
    hasOpened = true
    lastKey = 0
    if (deleted) {
      // An update appended now would follow a gap, and must not pass for saved.
      deleted = false
      const error = damage(space, 'its database was deleted while open')
      events.damaged(error)
      throw error
    }
    return start(database)
  }

  /** Resolves when the transaction has committed. A full quota shows only as an abort. */
  async function transact(
    mode: IDBTransactionMode,
    work: (then: Then, updates: IDBObjectStore, notes: IDBObjectStore) => void,
  ): Promise<void> {
    let cancel: (() => void) | undefined
    try {
      const transaction = await begin(mode)
      await new Promise((resolve, reject) => {
        const abort = (error: unknown) => {
          reject(error)
          try {
            transaction.abort()
          } catch {
            // It has ended already.
          }
        }
        const guard = (step: () => void) => {
          try {
            step()
          } catch (error) {
            abort(error)
          }
        }
        const then: Then = (request, step) => {
          request.onsuccess = () => guard(() => step(request.result))
        }
        cancel = startTimer(6 * timeoutMs, () => abort(new Error('a transaction did not finish')))
        transaction.oncomplete = resolve
        transaction.onabort = () => reject(transaction.error?.name ?? 'the transaction was aborted')
        guard(() => work(then, transaction.objectStore(UPDATES), transaction.objectStore(NOTES)))
      })
    } catch (error) {
      // Some broken connections fail every transaction, and only a new one recovers.
      disconnect()
      if ((error as Error | null)?.name === 'VersionError') {
        fail('unsupported_version', `The database ${name} has a later format; upgrade factweave.`)
      }
      throw storageError(error, 'IndexedDB', space)
    } finally {
      cancel?.()
    }
  }

  /** Commits a change to the log, then tells the other tabs. */
  async function write(work: Parameters<typeof transact>[1], news = 0): Promise<void> {
    await transact('readwrite', work)
    channel?.postMessage(news)
  }

  const unreadKeys = () => IDBKeyRange.lowerBound(lastKey, true)
  // A stock IndexeddbPersistence adds an empty, unsealed update each time that it opens.
  const unsealed = (rows: unknown[]) =>
    unsealRows(
      rows.filter((row) => (row as Uint8Array | null)?.length !== 2),
      space,
      events,
    )

  return {
    async read() {
      let unread: Uint8Array[] = []
      let newest: IDBValidKey | undefined
      await transact('readonly', (then, updates) => {
        then(updates.getAll(unreadKeys()), (rows) => (unread = unsealed(rows)))
        then(updates.getAllKeys(unreadKeys()), (keys) => (newest = keys.pop()))
      })
      if (typeof newest === 'number') lastKey = newest
      return unread
    },
    async append(update) {
      let added: IDBValidKey = 0
      await write((then, updates) => then(updates.add(seal(update)), (key) => (added = key)))
      if (added === lastKey + 1) lastKey++
    },
    async compact(merge) {
      let added: IDBValidKey = 0
      await write((then, updates) =>
        then(updates.getAll(unreadKeys()), (rows) => {
          const merged = seal(merge(unsealed(rows)))
          updates.clear()
          then(updates.add(merged), (key) => (added = key))
        }),
      )
      lastKey = added
    },
    async note(key, change) {
      let text: string | undefined
      await transact('readwrite', (then, _, notes) =>
        then(notes.get(key), (stored) => {
          text = change(stored)
          if (text === stored) return
          if (text === undefined) notes.delete(key)
          else notes.put(text, key)
        }),
      )
      return text
    },
    async clear() {
      await write((_, updates, notes) => {
        updates.clear()
        notes.clear()
      }, CLEARED)
      disconnect()
      cleared()
      const gone = new Promise((resolve, reject) => {
        const request = indexedDB.deleteDatabase(name)
        request.onsuccess = resolve
        request.onerror = () => reject(storageError(request.error, 'IndexedDB', space))
      })
      await within(`the other tabs to let go of the emptied database ${name}`, gone, { timeoutMs })
    },
    async close() {
      disconnect()
      channel?.close()
      channel = undefined
    },
  }
}
