import { randomUUID } from 'node:crypto'
import { existsSync, statSync } from 'node:fs'
import { chmod, copyFile, mkdtemp, open, rename, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { type FactweaveError, fail, isObject, quote, unseal } from '../core/index.js'
import { copyStore, type Store, sqliteStore } from '../server/index.js'
import { syncFolder } from '../storage/index.js'
import { closing, type Readable } from './stores.js'

export interface Copied {
  spaces: number
  bytes: number
  /** Spaces that were copied only up to their first damaged entry. */
  damaged: string[]
  /** Set if the revocations could not be read. */
  lostRevocations?: true
  /** Set if the marks of deleted spaces could not be read. */
  lostDeletions?: true
}

const walBytes = (file: string) => statSync(`${file}-wal`, { throwIfNoEntry: false })?.size

/** `what` is a space's name in quotes, or another part of the store. */
type Damage = (what: string, reason: string) => void

const refuseDamage: Damage = (what, reason) =>
  fail('malformed', `No space was copied, as ${what} cannot be read. ${reason}`)

const BAD_PAGE = 'A page of the database is damaged.'

/** PostgreSQL's codes for a damaged table and a damaged index. */
const isBadPostgresPage = ({ cause }: Error) => isObject(cause) && ['XX001', 'XX002'].includes(String(cause.code))

/** Checks every entry's checksum on the way. If `onDamage` throws, the copy stops before it replaces anything. */
async function copyChecked(from: Readable, to: Store, onDamage: Damage): Promise<Copied> {
  const copied: Copied = { spaces: 0, bytes: 0, damaged: [] }
  const read = async (space: string, afterSeq: number) => {
    const { seq, updates, isCutShort } = await from.read(space, afterSeq).catch((error) => {
      if (!isBadPostgresPage(error)) throw error
      return { seq: 0, updates: [], isCutShort: true }
    })
    let whole = 0
    try {
      for (const update of updates) {
        copied.bytes += unseal(update).length
        whole++
      }
      if (isCutShort) fail('malformed', BAD_PAGE)
    } catch (cause) {
      const { code, message } = cause as FactweaveError
      if (code === 'unsupported_version') throw cause
      onDamage(quote(space), message)
      copied.damaged.push(space)
    }
    if (whole) copied.spaces++
    return { seq: seq - updates.length + whole, updates: updates.slice(0, whole) }
  }
  const revocations = await from.revocations()
  if (!revocations) {
    onDamage('the revocations', BAD_PAGE)
    copied.lostRevocations = true
  }
  const marks = await (from.deletions?.list() ?? from.marks?.())
  if (!marks) {
    onDamage('the marks of deleted spaces', BAD_PAGE)
    copied.lostDeletions = true
  }
  const deletions = { list: async () => marks ?? { salts: [], marks: [] } }
  await copyStore({ read, spaces: () => from.spaces(), revocations: async () => revocations ?? [], deletions }, to)
  return copied
}

/**
 * A backup is a SQLite store, whichever kind it came from. It takes its name only once it is whole.
 * Damage in one space must not leave all the others with no backup.
 */
export async function backUp(store: Readable, file: string): Promise<Copied> {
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
    // The new name must outlast a power cut too.
    await syncFolder(dirname(file))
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

/** With `mayCopyPart`, a damaged source is copied as far as it goes, unless that would replace something. */
export async function replaceSpaces(
  from: Readable,
  to: Store,
  { replace = false, mayCopyPart = false },
): Promise<Copied> {
  if (!(await from.spaces()).length) fail('not_found', 'The source holds no spaces, so nothing was changed.')
  const { length } = await to.spaces()
  if (length && !replace)
    fail('invalid_argument', `The store is not empty (spaces: ${length}). Add --replace to discard what it holds.`)
  return copyChecked(from, to, mayCopyPart && !length ? () => {} : refuseDamage)
}

/** SQLite cannot even delete from a damaged file, so a restore needs a new one. */
export function explainRuin(error: Error, file: string): never {
  const { message } = error
  if (!message.includes(file) || !/not a database|image is malformed|malformed database schema/.test(message))
    throw error
  return fail('malformed', `${message}. Stop the server, move that file and its -wal and -shm away, and try again.`)
}
