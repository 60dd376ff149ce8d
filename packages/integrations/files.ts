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

/**
 * Systems spell an accented letter as one character or as two, and mean the same path. This is the spelling that the
 * memory has for it, or for its folder, or else the composed one.
 */
export function spellingIn(view: Pick<Pin, 'get' | 'keys'>, path: string): string {
  const composed = path.normalize()
  if (composed === path.normalize('NFD') || fileIn(view, path) !== undefined) return path
  const held = pathsIn(view).map((other) => other.split('/'))
  const names = composed.split('/')
  for (const [depth, name] of names.entries()) {
    const isAlike = (other: string[]) =>
      other[depth]?.normalize() === name && other.slice(0, depth).every((above, index) => above === names[index])
    names[depth] = held.find(isAlike)?.[depth] ?? name
  }
  return names.join('/')
}
