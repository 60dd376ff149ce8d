// An accented letter is one character or two, by the system that made the name. Both spell the same path.
import { pushTo } from '../../core/index.js'

export interface Place {
  /** The path as the disk spells it, if a listing has it. */
  readonly listed: string | undefined
  /** Set while the path has several spellings here or in the memory, until they have been joined. */
  readonly isExact: boolean
}

export function bySpelling(paths: Iterable<string>): Map<string, string[]> {
  const groups = new Map<string, string[]>()
  for (const path of new Set(paths)) pushTo(groups, path.normalize(), path)
  return groups
}

/** Pairs the disk's paths with those that the memory has or had. A new one is named in the composed spelling. */
export function placesOf(listed: readonly string[], known: Iterable<string>): Map<string, Place> {
  const [onDisk, inMemory] = [bySpelling(listed), bySpelling(known)]
  const places = new Map<string, Place>()
  for (const composed of new Set([...onDisk.keys(), ...inMemory.keys()])) {
    const [here = [], there = []] = [onDisk.get(composed), inMemory.get(composed)]
    if (here.length < 2 && there.length < 2) places.set(there[0] ?? composed, { listed: here[0], isExact: false })
    else
      for (const path of [...here, ...there])
        places.set(path, { listed: here.includes(path) ? path : undefined, isExact: true })
  }
  return places
}
