import { isPlainPath } from '../files.js'

/** Where a folder keeps its sync state, and by default its memory. */
export const OWN_FOLDER = '.factweave'

const SKIPPED_FOLDERS = new Set([OWN_FOLDER, '.git', '.hg', '.svn', 'node_modules', '.venv', 'venv', '__pycache__'])
const MARKDOWN = /\.(md|mdc|mdx|markdown)$/i
/** Hidden files, which hold secrets, and what editors leave beside a file while they save it. */
const PASSING = /^[.#]|(~|\.(tmp|temp|bak|orig|sw[a-p]|crswap)(\.[\w.-]+)?|___jb_\w+___)$|^\d+$/i

/** Windows ignores case, and dots and spaces at the end of a name. It also knows a folder by its short name. HFS+ ignores invisible characters. */
export const isSkippedFolder = (name: string) =>
  SKIPPED_FOLDERS.has(name.toLowerCase().replace(/\p{Cf}|[. ]+$/gu, '')) || /~\d+$/.test(name)

/** A file at the top of a folder that is the user's own, and not ours to sync. */
export const isOtherFile = (name: string) =>
  !MARKDOWN.test(name) && !PASSING.test(name) && !/^(thumbs\.db|desktop\.ini)$/i.test(name)

/**
 * Markdown anywhere, and whatever else a skill brings along. Paths that arrive from a memory pass this
 * too, so another device can write only what this one would read.
 */
export function isSynced(path: string): boolean {
  const folders = path.split('/')
  const name = folders.pop() ?? ''
  if (!isPlainPath(path) || folders.some(isSkippedFolder)) return false
  if (process.platform === 'win32' && /[<>:"|?*]/.test(path)) return false
  if (MARKDOWN.test(name)) return !name.startsWith('.')
  return folders.slice(0, -1).includes('skills') && !PASSING.test(name)
}

/** A skill's scripts keep their run bit. Windows has none, so a sync there leaves it as it is. */
export const hasRunBit = (path: string): boolean => !MARKDOWN.test(path) && process.platform !== 'win32'
