import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'libsql'

/**
 * Node has no file locks, so this borrows SQLite's, on an empty file. The kernel holds the lock: it ends
 * the moment that its process dies, and is never taken from one that is only slow, as a lease would be.
 */
async function acquire(path: string, deadline: number): Promise<() => void> {
  const file = new Database(path, { timeout: 0 })
  for (let pause = 1; ; pause = Math.min(pause + 1, 20)) {
    try {
      file.exec('PRAGMA journal_mode = OFF; BEGIN IMMEDIATE')
      return () => void file.close()
    } catch (error) {
      const busy = (error as { code?: string }).code === 'SQLITE_BUSY'
      if (!busy || performance.now() > deadline) {
        file.close()
        throw busy ? new Error(`another process holds ${path} and does not let go; resume or end it`) : error
      }
    }
    await sleep(pause)
  }
}

/** Runs `work` while no other handle, in any process, works in the folder. */
export async function withLock<T>(folder: string, timeoutMs: number, work: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + timeoutMs
  // Whoever is next holds the gate, so a busy writer cannot take the lock again and again.
  const leaveGate = await acquire(join(folder, 'gate'), deadline)
  const release = await acquire(join(folder, 'lock'), deadline).finally(leaveGate)
  try {
    return await work()
  } finally {
    release()
  }
}
