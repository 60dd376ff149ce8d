import { type FSWatcher, statSync, watch } from 'node:fs'
import { basename, dirname } from 'node:path'

const POLL_MS = 1000

/** Differs whenever the file was written or replaced. Undefined if it is missing. */
export function stampOf(path: string): string | undefined {
  try {
    const { ino, size, mtimeMs } = statSync(path)
    return `${ino} ${size} ${mtimeMs}`
  } catch {
    return undefined
  }
}

/** Calls `check` when the file may have changed, without keeping the process alive. Returns how to stop. */
export function watchFile(path: string, check: () => void): () => void {
  // Network and container mounts send no events, and a system can run out of watches.
  const poll = setInterval(check, POLL_MS).unref()
  let watcher: FSWatcher | undefined
  try {
    watcher = watch(dirname(path), { persistent: false }, (_, name) => {
      if (!name || name === basename(path)) check()
    }).on('error', () => watcher?.close())
  } catch {
    // The poll remains.
  }
  return () => {
    clearInterval(poll)
    watcher?.close()
  }
}
