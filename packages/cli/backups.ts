import { randomUUID } from 'node:crypto'
import { existsSync, statSync } from 'node:fs'
import { chmod, copyFile, mkdtemp, open, rename, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { type FactweaveError, fail, quote, unseal } from '../core/index.js'
import { copyStore, type Store, sqliteStore } from '../server/index.js'
import { closing } from './stores.js'

export interface Copied {
  spaces: number
  bytes: number
  /** Spaces that were copied only up to their first damaged entry. */
  damaged: string[]
}

const walBytes = (file: string) => statSync(`${file}-wal`, { throwIfNoEntry: false })?.size

type Damage = (space: string, reason: string) => void

const refuseDamage: Damage = (space, reason) =>
  fail('malformed', `No space was copied, as ${quote(space)} cannot be read. ${reason}`)

/** Checks every entry's checksum on the way. If `onDamage` throws, the copy stops before it replaces anything. */
async function copyChecked(from: Store, to: Store, onDamage: Damage): Promise<Copied> {
  const copied: Copied = { spaces: 0, bytes: 0, damaged: [] }
  const read: Store['read'] = async (space, afterSeq) => {
    const log = await from.read(space, afterSeq)
    let whole = 0
    try {
      for (const update of log.updates) {
        copied.bytes += unseal(update).length
        whole++
      }
    } catch (cause) {
      const { code, message } = cause as FactweaveError
      if (code === 'unsupported_version') throw cause
      onDamage(space, message)
      copied.damaged.push(space)
    }
    if (whole) copied.spaces++
    return { ...log, seq: log.seq - log.updates.length + whole, updates: log.updates.slice(0, whole) }
  }
  await copyStore({ read, spaces: () => from.spaces(), revocations: () => from.revocations() }, to)
  return copied
}

/**
 * A backup is a SQLite store, whichever kind it came from. It takes its name only once it is whole.
 * Damage in one space must not leave all the others with no backup.
 */
export async function backUp(store: Store, file: string): Promise<Copied> {
  if (existsSync(file)) fail('invalid_argument', `${file} exists already. A backup never replaces a file.`)
  if (!existsSync(dirname(file))) fail('not_found', `There is no folder ${dirname(file)}.`)
  const draft = `${file}.${randomUUID()}.partial`
  try {
    await writeFile(draft, '', { mode: 0o600, flag: 'wx' })
    const copied = await closing(sqliteStore(draft), async (backup) => {
      const copied = await copyChecked(store, backup, () => {})
      // The first read after a restore moves the write-ahead log into the file.
      await backup.spaces()
      return copied
    })
    if (walBytes(draft))
      fail('storage_failed', `The backup could not be finished. Check the free space in ${dirname(file)}.`)
    await rename(draft, file)
    // The new name must outlast a power cut too. Windows cannot sync a folder.
    if (process.platform !== 'win32') await closing(await open(dirname(file)), (folder) => folder.sync())
    return copied
  } finally {
    await Promise.all(['', '-wal', '-shm'].map((suffix) => rm(draft + suffix, { force: true })))
  }
}

/** Opening a store writes to its file, so this opens a copy: a backup may be read-only, and its hash on record. */
export async function withBackup<T>(file: string, work: (backup: Store) => Promise<T>): Promise<T> {
  const { buffer } = await closing(await open(file), (handle) => handle.read(Buffer.alloc(16), 0, 16, 0))
  if (buffer.toString('latin1') !== 'SQLite format 3\0' || walBytes(file))
    fail('malformed', `${file} is not a backup. Give a file that \`factweave backup\` wrote, uncompressed.`)
  const dir = await mkdtemp(join(tmpdir(), 'factweave-restore-'))
  try {
    const copy = join(dir, basename(file))
    await copyFile(file, copy)
    await chmod(copy, 0o600)
    return await closing(sqliteStore(copy), work)
  } finally {
    await rm(dir, { recursive: true, force: true })
  }
}

async function countSpaces(store: Store): Promise<number> {
  try {
    return (await store.spaces()).length
  } catch (cause) {
    const { message } = cause as Error
    if (!/not a database|image is malformed/.test(message)) throw cause
    return fail('malformed', `${message}. Stop the server, move that file and its -wal and -shm away, and try again.`)
  }
}

export async function replaceSpaces(from: Store, to: Store, mayReplace: boolean): Promise<Copied> {
  if (!(await from.spaces()).length) fail('not_found', 'The source holds no spaces, so nothing was changed.')
  const count = await countSpaces(to)
  if (count && !mayReplace)
    fail('invalid_argument', `The store is not empty (spaces: ${count}). Add --replace to discard what it holds.`)
  return copyChecked(from, to, refuseDamage)
}
