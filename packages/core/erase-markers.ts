import { pushTo } from './groups.js'
import { frontierCovers, hashText } from './ids.js'
import type { StoredRecord } from './record.js'
import { SYSTEM_TYPES, type SystemValues } from './record-format.js'
import { subjects, subjectsOf } from './subjects.js'

type Marker = SystemValues['erase']

/** 16 bits of FNV-1a, so that only the rare record in a marker's bucket costs a SHA-256. */
export function bucketOf(subject: string): number {
  let hash = 0x811c9dc5
  for (let index = 0; index < subject.length; index++) hash = Math.imul(hash ^ subject.charCodeAt(index), 0x01000193)
  return hash >>> 16
}

/** The value of a marker. It names its subjects only by salted tags. */
export function markerFor(erased: readonly string[], salt: string): Marker {
  if (erased.includes(subjects.everything)) return { salt, tags: [], all: true }
  return { salt, tags: erased.map((subject) => [bucketOf(subject), hashText(salt + subject)]) }
}

/** The erase markers of a space, indexed by what they match. */
export class EraseMarkers {
  private readonly all: StoredRecord[] = []
  private readonly total: StoredRecord[] = []
  private readonly buckets = new Map<number, { marker: StoredRecord; salt: string; tag: string }[]>()

  add(marker: StoredRecord): void {
    const { salt, tags, all } = marker.value as Marker
    this.all.push(marker)
    if (all) this.total.push(marker)
    for (const [bucket, tag] of tags) pushTo(this.buckets, bucket, { marker, salt, tag })
  }

  get isEmpty(): boolean {
    return this.total.length + this.buckets.size === 0
  }

  matching(record: StoredRecord): StoredRecord[] {
    return this.isEmpty || SYSTEM_TYPES.has(record.type) ? [] : this.matchingAny(subjectsOf(record))
  }

  matchingAny(named: readonly string[]): StoredRecord[] {
    const found = [...(named.includes(subjects.everything) ? this.all : this.total)]
    for (const subject of named) {
      for (const { marker, salt, tag } of this.buckets.get(bucketOf(subject)) ?? []) {
        if (hashText(salt + subject) === tag) found.push(marker)
      }
    }
    return found.filter((marker) => !marker.gone)
  }

  /** A record is dead when its writer had not seen a marker that matches it, whatever its clock says. */
  kills(record: StoredRecord): boolean {
    return this.matching(record).some((marker) => !frontierCovers(record.fields.saw ?? [], marker))
  }
}
