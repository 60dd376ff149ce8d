import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { closing } from '../../core/index.js'

export async function withFile<T>(path: string, flags: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  return closing(await open(path, flags, 0o600), use)
}

/** For a `catch`: a missing file gives undefined. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error
}

/** Makes a folder's list of files durable. Windows and some network file systems have no such call. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return
  await withFile(folder, 'r', (file) => file.sync()).catch((error) => {
    if (error.code !== 'EINVAL' && error.code !== 'ENOTSUP') throw error
  })
}

/** Creates the folder durably, for its owner alone, and says whether it was missing. */
export async function makeFolder(folder: string): Promise<boolean> {
  const first = await mkdir(folder, { recursive: true, mode: 0o700 })
  if (first === undefined) return false
  for (let made = folder; made.length >= first.length; made = dirname(made)) await syncFolder(dirname(made))
  return true
}

/** A crash leaves the old content or the new. Needs the lock: all share one draft, so none outlives the next. */
export async function replaceFile(path: string, content: Uint8Array): Promise<void> {
  const draft = join(dirname(path), 'draft')
  try {
    await withFile(draft, 'w', async (file) => {
      await file.writeFile(content)
      await file.sync()
    })
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true })
    throw error
  }
  await syncFolder(dirname(path))
}
