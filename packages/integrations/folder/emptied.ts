// Tells deletions from a folder that lost its files. A wrong "lost" only brings files back, so doubt decides for it.
import { type Base, hashOf } from './folder-state.js'

/** So many files gone, beside none that kept a line, are no longer one piece of editing. */
const FEWEST_FOR_FRESH_START = 3

export interface Survey {
  readonly bases: ReadonlyMap<string, Base>
  /** The text of each file that is there now. */
  readonly texts: ReadonlyMap<string, string>
  textAt(path: string, base: Base): string | undefined
  /** Whether the folder still holds files that are not synced, as a project does. */
  hasOtherFiles(): boolean
}

const linesOf = (text = '') => text.split('\n').flatMap((line) => line.trim() || [])

export function isEmptied({ bases, texts, textAt, hasOtherFiles }: Survey): boolean {
  // `rm -r *` spares hidden folders, so they prove nothing.
  const visible = [...bases].filter(([path]) => !path.startsWith('.'))
  const witnesses = visible.length > 1 ? visible : [...bases]
  const present = new Set(Array.from(texts.values(), hashOf))
  if (witnesses.some(([, { hash }]) => present.has(hash))) return false
  const survivors = witnesses.filter(([path]) => texts.has(path))
  if (!survivors.length) return witnesses.length > 1 || !hasOtherFiles()
  // An agent that finds its folder empty writes its usual file anew.
  const keptALine = ([path, base]: [string, Base]) => {
    const before = new Set(linesOf(textAt(path, base)))
    return linesOf(texts.get(path)).some((line) => before.has(line))
  }
  return witnesses.length - survivors.length >= FEWEST_FOR_FRESH_START && !survivors.some(keptALine)
}
