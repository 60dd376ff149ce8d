import { existsSync } from 'node:fs'
import { readdir, readFile, rename, rm } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { fail, hashText, randomText, type SpaceStorage, type Storage, type StorageEvents } from '../core/index.js'
import { ifMissing, makeFolder, replaceFile, syncFolder } from './files/durable.js'
import { withLock } from './files/lock.js'
import { Log } from './files/log.js'
import { Tether } from './files/tether.js'
import { stampOf, watchFile } from './files/watch.js'
import { sealNote, unsealNote } from './note-text.js'
import { damage, storageError } from './rows.js'

export interface FileStorageOptions {
  /** How long to wait for another process to finish with a space. Default: 30 s. */
  timeoutMs?: number | undefined
}

const IS_WINDOWS = process.platform === 'win32'

/** Stores each space in a folder under `dir`, which is created if need be. Several processes may share it. */
export function fileStorage(dir: string | URL, { timeoutMs = 30_000 }: FileStorageOptions = {}): Storage {
  const path = dir instanceof URL ? fileURLToPath(dir) : dir
  if (typeof path !== 'string' || !path) fail('invalid_argument', 'fileStorage needs the path of a folder.')
  const root = resolve(path)
  return { open: (space, events) => openSpace(join(root, folderName(space)), space, events, timeoutMs) }
}

/** The hash keeps names apart on systems that fold case or accents; the rest is for people. */
function folderName(space: string): string {
  return `${space.slice(0, 32).replace(/[^a-zA-Z0-9]/g, '_')}-${hashText(space)}`
}

function openSpace(folder: string, space: string, events: StorageEvents, timeoutMs: number): SpaceStorage {
  const logPath = join(folder, 'log')
  const log = new Log(logPath, (what, bytes) => {
    events.damaged(damage(space, what))
    if (bytes) events.salvage?.(bytes)
  })
  let stopWatching: (() => void) | undefined
  let tether: Tether | undefined
  let busy = false
  let stamp: string | undefined

  /** Hints only at others' writes: this handle's own are in `stamp` by the time that it is idle. */
  function hintIfChanged(): void {
    if (busy) return
    const before = stamp
    stamp = stampOf(logPath)
    // A folder that is being deleted is left alone until there is something to save.
    if (tether?.wasCleared || (stamp && (stamp !== before || log.unread.length))) events.changed()
  }

  /** Undefined if another handle cleared the folder meanwhile, and its lock with it. */
  async function tryLocked<T>(work: () => Promise<T>): Promise<{ result: T } | undefined> {
    // The tether is about to be replaced, and nothing else would tell of it.
    if (tether?.wasCleared) events.changed()
    // A watch ends with the folder that it was on.
    if (tether?.wasCleared || tether?.isCut) await close()
    await makeFolder(folder)
    let hasBegun = false
    try {
      tether ??= new Tether(folder)
      stopWatching ??= watchFile(logPath, hintIfChanged)
      return await withLock(folder, timeoutMs, async () => {
        if (tether?.isCut) return undefined
        hasBegun = true
        const result = await work()
        stamp = stampOf(logPath)
        return { result }
      })
    } catch (error) {
      if (hasBegun || !(tether ? tether.isCut : !existsSync(folder))) throw error
      return undefined
    }
  }

  async function locked<T>(work: () => Promise<T>): Promise<T> {
    busy = true
    try {
      for (;;) {
        const done = await tryLocked(work)
        if (done) return done.result
      }
    } catch (error) {
      throw storageError(error, `File storage in ${folder}`, space)
    } finally {
      busy = false
    }
  }

  /** Like `locked`, for calls that may come upon others' updates without returning them. */
  async function lockedThenHint<T>(work: () => Promise<T>): Promise<T> {
    const result = await locked(work)
    hintIfChanged()
    return result
  }

  async function close(): Promise<void> {
    stopWatching?.()
    if (tether?.wasCleared) log.forget()
    tether?.close()
    stopWatching = tether = undefined
  }

  /** Needs the lock. The name goes first and all at once, so that whoever opens the space next has a folder to itself. */
  async function removeFolder(): Promise<void> {
    const nameless = join(dirname(folder), `.cleared-${randomText()}`)
    await rename(folder, nameless)
    await rm(nameless, { recursive: true, force: true })
    await syncFolder(dirname(folder))
  }

  return {
    read: () => locked(() => log.read()),
    append: (update) => lockedThenHint(() => log.append(update)),
    compact: (merge, options) => locked(() => log.compact(merge, options?.keepDamaged ?? false)),
    note: (name, change) =>
      lockedThenHint(async () => {
        await log.refresh()
        const path = join(folder, `note-${hashText(name)}`)
        const stored = unsealNote(await readFile(path).catch(ifMissing), space, events)
        const text = change(stored)
        if (text === stored) return text
        if (text !== undefined) await replaceFile(path, sealNote(text))
        else await rm(path).then(() => syncFolder(folder))
        return text
      }),
    async clear() {
      await locked(async () => {
        for (const name of await readdir(folder)) if (name.startsWith('note-')) await rm(join(folder, name))
        await log.clear()
        tether?.tellCleared()
        if (!IS_WINDOWS) await removeFolder()
      })
      await close()
      // There, a folder can go only once no file in it is locked.
      if (IS_WINDOWS) await rm(folder, { recursive: true, force: true, maxRetries: 5 })
    },
    close,
  }
}
