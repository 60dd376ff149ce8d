// Files in a memory. The folder sync, the memory tool and the Markdown import share these keys.
import { type Pin, text } from '../core/index.js'
import { namesUnder } from './host.js'

export const FILE = 'file.'

/** Spread this into a schema to read files with `get`, as in `memory.get('file.CLAUDE.md')`. */
export const fileKeys = { 'file.*': text({ description: 'A file, by its path' }) }

export const fileIn = (view: Pick<Pin, 'get'>, path: string) => view.get(FILE + path) as string | undefined

/** The paths of the files that exist, sorted. */
export function pathsIn(view: Pick<Pin, 'get' | 'keys'>, folder = ''): string[] {
  return namesUnder(view.keys(), FILE)
    .filter((path) => path.startsWith(folder) && fileIn(view, path) !== undefined)
    .sort()
}

/** Whether a path with `/` between its names stays below its root on every system. */
export function isPlainPath(path: string): boolean {
  return path.split('/').every((name) => !/^\.{0,2}$|[\\\p{Cc}]/u.test(name))
}
