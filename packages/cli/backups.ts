import { randomUUID } from 'node:crypto'
import { existsSync, statSync } from 'node:fs'
import { open, rename, rm, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { fail, quote, unseal } from '../core/index.js'
import { copyStore, type Store, sqliteStore } from '../server/index.js'
import { closing } from './stores.js'

export interface Copied {
  spaces: number
  bytes: number
}

/** Checks every entry's checksum on the way, so that damage stops the copy before it replaces anything. */
async function copyChecked(from: Store, to: Store): Promise<Copied> {
  const copied = { spaces: 0, bytes: 0 }
  const read: Store['read'] = async (space, afterSeq) => {
    const log = await from.read(space, afterSeq)
    for (const update of log.updates) {
      try {
        copied.bytes += unseal(update).length
      } catch (cause) {
        fail('malformed', `No space was copied, as ${quote(space)} cannot be read. ${(cause as Error).message}`)
      }
    }
    copied.spaces++
    return log
  }
  await copyStore({ read, spaces: () => from.spaces(), revocations: () => from.revocations() }, to)
  return copied
}

/** A backup is a SQLite store, whichever kind it came from. It takes its name only once it is whole. */
export async function backUp(store: Store, file: string): Promise<Copied> {
  if (existsSync(file)) fail('invalid_argument', `${file} exists already. A backup never replaces a file.`)
  if (!existsSync(dirname(file))) fail('not_found', `There is no folder ${dirname(file)}.`)
  const draft = `${file}.${randomUUID()}.partial`
  try {
    await writeFile(draft, '', { mode: 0o600, flag: 'wx' })
    const copied = await closing(sqliteStore(draft), async (backup) => {
      const copied = await copyChecked(store, backup)
      // The first read after a restore moves the write-ahead log into the file.
      await backup.spaces()
      return copied
    })
    if (statSync(`${draft}-wal`, { throwIfNoEntry: false })?.size)
      fail('storage_failed', `The backup could not be finished. Check the free space in ${dirname(file)}.`)
    await rename(draft, file)
    return copied
  } finally {
    await Promise.all(['', '-wal', '-shm'].map((suffix) => rm(draft + suffix, { force: true })))
  }
}

/** Opening any other file as a store would make tables in it. */
export async function openBackup(file: string): Promise<Store> {
  const { buffer } = await closing(await open(file), (handle) => handle.read(Buffer.alloc(16), 0, 16, 0))
  if (buffer.toString('latin1') !== 'SQLite format 3\0')
    fail('malformed', `${file} is not a backup. Give a file that \`factweave backup\` wrote, uncompressed.`)
  return sqliteStore(file)
}

export async function replaceSpaces(from: Store, to: Store, mayReplace: boolean): Promise<Copied> {
  if (!(await from.spaces()).length) fail('not_found', 'The source holds no spaces, so nothing was changed.')
  const { length } = await to.spaces()
  if (length && !mayReplace)
    fail('invalid_argument', `The store is not empty (spaces: ${length}). Add --replace to discard what it holds.`)
  return copyChecked(from, to)
}
