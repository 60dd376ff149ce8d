// Every access to a synced folder. No symbolic link is followed, so nothing outside it is read or written.
// File calls are synchronous: no change to the memory can come between a check and the write that rests on it.
import * as fs from 'node:fs'
import { readdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fail } from '../../core/index.js'
import { bytesOf, textOf } from './exact-text.js'
import { isSkippedFolder, isSynced } from './paths.js'

export const MOST_FILE_BYTES = 1024 * 1024
const DRAFT = `.factweave-${process.pid}.tmp`

export interface DiskFile {
  readonly text: string
  readonly modifiedAt: number
  readonly mode: number
}

/** The synced paths that exist. `entering` hears of each folder before it is read. */
export async function listFiles(root: string, entering: (folder: string) => void, below = ''): Promise<string[]> {
  entering(join(root, below))
  // A folder that cannot be listed hides only new files: those already known are asked for by name.
  const entries = await readdir(join(root, below), { withFileTypes: true }).catch(() => [])
  const found: string[][] = []
  for (const entry of entries) {
    const path = below + entry.name
    if (!entry.isDirectory()) found.push(isSynced(path) ? [path] : [])
    else if (!isSkippedFolder(entry.name)) found.push(await listFiles(root, entering, `${path}/`))
  }
  return found.flat()
}

/** Undefined only if the file is truly absent. Throws if it cannot be synced. */
export function readFile(root: string, path: string): DiskFile | undefined {
  let at = root
  let stats: fs.Stats | undefined
  for (const name of path.split('/')) {
    if (stats && !stats.isDirectory()) fail('invalid_argument', 'A file stands where its folder should be.')
    at = join(at, name)
    stats = fs.lstatSync(at, { throwIfNoEntry: false })
    if (!stats) return undefined
    if (stats.isSymbolicLink()) fail('wrong_kind', 'It is a symbolic link, or lies behind one.')
  }
  if (!stats?.isFile()) fail('wrong_kind', 'It is not a regular file.')
  if (fs.realpathSync.native(at).normalize() !== at.normalize())
    fail('invalid_argument', 'This disk takes it for another file, whose name differs only in case.')
  checkSize(stats.size)
  const bytes = fs.readFileSync(at)
  const isUtf16 = bytes.length > 1 && [0xfffe, 0xfeff].includes(bytes.readUInt16BE())
  if (bytes.includes(0) && !isUtf16) fail('wrong_kind', 'It is not text.')
  return { text: textOf(bytes), modifiedAt: stats.mtimeMs, mode: stats.mode }
}

function checkSize(bytes: number): void {
  if (bytes > MOST_FILE_BYTES) fail('limit_exceeded', `It is over ${MOST_FILE_BYTES} bytes.`)
}

/** Replaces the file in one step. False, with nothing changed, if it is no longer as `read`. */
export function writeFile(root: string, path: string, text: string, read: DiskFile | undefined): boolean {
  const bytes = bytesOf(text)
  checkSize(bytes.length)
  const target = join(root, path)
  const draft = join(dirname(target), DRAFT)
  fs.mkdirSync(dirname(target), { recursive: true })
  try {
    const file = fs.openSync(draft, 'wx')
    try {
      if (read) fs.fchmodSync(file, read.mode)
      fs.writeFileSync(file, bytes)
      fs.fsyncSync(file)
    } finally {
      fs.closeSync(file)
    }
    if (readFile(root, path)?.text !== read?.text) return false
    fs.renameSync(draft, target)
    return true
  } finally {
    fs.rmSync(draft, { force: true })
  }
}

/** Removes the file, and the folders that this leaves empty. */
export function removeFile(root: string, path: string): void {
  fs.unlinkSync(join(root, path))
  for (
    let folder = dirname(path);
    folder !== '.' && !fs.readdirSync(join(root, folder)).length;
    folder = dirname(folder)
  )
    fs.rmdirSync(join(root, folder))
}

/** Changes when the folder is replaced or another disk is mounted on it. Undefined while it is missing. */
export function identityOf(root: string): string | undefined {
  const stats = fs.lstatSync(root, { throwIfNoEntry: false })
  // Where a system keeps no time of birth, Node may give the time of the last change instead. That only errs towards restoring.
  return stats?.isDirectory() ? `${stats.ino}:${stats.birthtimeMs}` : undefined
}
