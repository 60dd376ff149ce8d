// Every access to a synced folder. No symbolic link is followed, so nothing outside it is read or written.
// File calls are synchronous: no change to the memory can come between a check and the write that rests on it.
import * as fs from 'node:fs'
import { readdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fail, quote } from '../../core/index.js'
import { bytesOf, isUtf16, textOf } from './exact-text.js'
import { isOtherFile, isSkippedFolder, isSynced, OWN_FOLDER } from './paths.js'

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
    // Skills are often linked in. Asking for the file behind the link tells the user that it is skipped.
    if (entry.isSymbolicLink() && /(^|\/)skills(\/[^/.]+)?$/.test(path)) found.push([`${path}/SKILL.md`])
    else if (!entry.isDirectory()) found.push(isSynced(path) ? [path] : [])
    else if (!isSkippedFolder(entry.name)) found.push(await listFiles(root, entering, `${path}/`))
  }
  return found.flat()
}

/** The path, with each name as this disk already spells it. */
export function spellingOn(root: string, path: string): string {
  if (path.normalize() === path.normalize('NFD')) return path
  const names = path.split('/')
  for (const [depth, name] of names.entries()) {
    const folder = join(root, ...names.slice(0, depth))
    if (!fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) break
    const alike = fs.readdirSync(folder).filter((other) => other.normalize() === name.normalize())
    if (!alike.includes(name)) names[depth] = alike[0] ?? name
  }
  return names.join('/')
}

export const isExecutable = (mode: number): boolean => (mode & 0o100) !== 0

/** Whoever may read the file may then run it. Returns whether it is executable now, as some disks keep no modes. */
export function setExecutable(root: string, path: string, wanted: boolean): boolean {
  const { stats } = locate(root, path)
  if (!stats) return false
  const mode = stats.mode & 0o7777
  if (isExecutable(mode) !== wanted)
    fs.chmodSync(join(root, path), wanted ? mode | ((mode & 0o444) >> 2) : mode & ~0o111)
  return isExecutable(fs.lstatSync(join(root, path)).mode)
}

/**
 * What stands at a path: a file, nothing, or an `obstacle`, which is not this file and leaves no room for it.
 * A path that came from a listing is spelled as the disk spells it.
 */
function locate(root: string, path: string, isListed = false): { stats?: fs.Stats; obstacle?: string } {
  let at = root
  let stats: fs.Stats | undefined
  for (const name of path.split('/')) {
    if (stats && !stats.isDirectory()) return { obstacle: 'A file stands where its folder should be.' }
    stats = fs.lstatSync(join(at, name), { throwIfNoEntry: false })
    if (!stats) return {}
    if (stats.isSymbolicLink()) fail('wrong_kind', 'It is a symbolic link, or lies behind one.')
    if (!isListed && !fs.readdirSync(at).includes(name))
      return { obstacle: `This disk takes ${quote(name)} for another name, which differs only in case or accents.` }
    at = join(at, name)
  }
  if (stats?.isDirectory()) return { obstacle: 'A folder stands in its place.' }
  return stats?.isFile() ? { stats } : fail('wrong_kind', 'It is not a regular file.')
}

/** Undefined only if no file has exactly this path. Throws if it cannot be synced. */
export function readFile(root: string, path: string, isListed = false): DiskFile | undefined {
  const { stats } = locate(root, path, isListed)
  if (!stats && isListed && path.includes('\ufffd')) fail('invalid_argument', 'Its name is not valid UTF-8. Rename it.')
  if (!stats) return undefined
  // The start of a large file is enough to tell an image, which is no failure, from a text that is too long.
  const isLarge = stats.size > MOST_FILE_BYTES
  const text = textOf(isLarge ? startOf(join(root, path)) : fs.readFileSync(join(root, path)))
  if (text.includes('\0') && !isUtf16(text)) fail('wrong_kind', 'It is not text.')
  checkSize(stats.size)
  return { text, modifiedAt: stats.mtimeMs, mode: stats.mode }
}

function startOf(path: string): Buffer {
  const start = Buffer.alloc(8192)
  const file = fs.openSync(path, 'r')
  try {
    return start.subarray(0, fs.readSync(file, start))
  } finally {
    fs.closeSync(file)
  }
}

function checkSize(bytes: number): void {
  if (bytes > MOST_FILE_BYTES) fail('limit_exceeded', `It is over ${MOST_FILE_BYTES} bytes.`)
}

/** Replaces the file in one step. False, with nothing changed, if it is no longer as `read`. */
export function writeFile(root: string, path: string, text: string, read: DiskFile | undefined): boolean {
  const bytes = bytesOf(text)
  checkSize(bytes.length)
  const { obstacle } = locate(root, path)
  if (obstacle) fail('invalid_argument', `${obstacle} Rename one of the two.`)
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

/** Removes the file, and the folders that this leaves empty. False, with nothing changed, if it is no longer as `read`. */
export function removeFile(root: string, path: string, read: DiskFile | undefined): boolean {
  if (readFile(root, path)?.text !== read?.text) return false
  fs.unlinkSync(join(root, path))
  for (
    let folder = dirname(path);
    folder !== '.' && !fs.readdirSync(join(root, folder)).length;
    folder = dirname(folder)
  )
    fs.rmdirSync(join(root, folder))
  return true
}

export function hasOtherFiles(root: string): boolean {
  return fs.readdirSync(root, { withFileTypes: true }).some((entry) => entry.isFile() && isOtherFile(entry.name))
}

/** A link in its place, as a cloned repository may bring, would lead our writes out of the folder. */
export function ownFolderIn(root: string): string {
  if (fs.statSync(root, { throwIfNoEntry: false })?.isDirectory() === false)
    fail('invalid_argument', `${root} is a file. Give the folder that holds it.`)
  const folder = join(root, OWN_FOLDER)
  if (fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    fail('invalid_argument', `${folder} is a link or a file. Remove it, or keep the sync's data elsewhere.`)
  fs.mkdirSync(folder, { recursive: true })
  // It can hold the whole history, which must not slip into a repository.
  const ignore = join(folder, '.gitignore')
  if (!fs.lstatSync(ignore, { throwIfNoEntry: false })) fs.writeFileSync(ignore, '*\n')
  return folder
}

/** Changes when the folder is replaced or another disk is mounted on it. Undefined while it is missing. */
export function identityOf(root: string): string | undefined {
  const stats = fs.lstatSync(root, { throwIfNoEntry: false })
  return stats?.isDirectory() ? `${stats.ino}:${stats.birthtimeMs}` : undefined
}

/** Where a system keeps no time of birth, Node may give the time of the last change, which then tells nothing. */
export function isReplaced(root: string, before: string | undefined): boolean {
  const { ino, birthtimeMs, ctimeMs } = fs.lstatSync(root)
  return birthtimeMs === ctimeMs ? !before?.startsWith(`${ino}:`) : before !== identityOf(root)
}
