import { pushTo } from '../base/groups.js'
import { hashText, vectorOf } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { SYSTEM_TYPES, type SystemValues, type Tags } from '../format/record-format.js'
import { subjects, subjectsOf } from '../format/subjects.js'

type Marker = SystemValues['erase']

/** 16 bits of FNV-1a, so that only the rare record in a marker's bucket costs a SHA-256. */
export function bucketOf(subject: string): number {
  let hash = 0x811c9dc5
  for (let index = 0; index < subject.length; index++) hash = Math.imul(hash ^ subject.charCodeAt(index), 0x01000193)
  return hash >>> 16
}

export const tagsOf = (named: readonly string[], salt: string): Tags =>
  named.map((subject) => [bucketOf(subject), hashText(salt + subject)])

/** The value of a marker. It names its subjects only by salted tags. */
export function markerFor(erased: readonly string[], salt: string): Marker {
  const named = erased.filter((subject) => subject !== subjects.everything)
  const tags = tagsOf(named, salt)
  return named.length < erased.length ? { salt, tags, all: true } : { salt, tags }
}

/** The id of the marker that the server completed with this one, if it did. */
export const completedBy = ({ type, value }: StoredRecord): string | undefined =>
  type === 'erase' ? (value as Marker).completes : undefined

/** Markers that match the same records. */
class Matches {
  readonly markers: StoredRecord[] = []
  /** Each writer's last. Whoever has seen these has seen them all. */
  readonly latest = new Map<number, StoredRecord>()
  /** How many of its bucket's tags have been tried. */
  tried = 0

  add(marker: StoredRecord): void {
    this.markers.push(marker)
    if (marker.clock > (this.latest.get(marker.writer)?.clock ?? 0)) this.latest.set(marker.writer, marker)
  }
}

/** In a bucket with more tags than this, a subject's matches are remembered. */
const FEW_TAGS = 2

/** The erase markers of a space, indexed by what they match. */
export class EraseMarkers {
  private all = new Matches()
  private total = new Matches()
  private readonly buckets = new Map<number, { marker: StoredRecord; salt: string; tag: string }[]>()
  /** By a hash of the subject, which may itself be erased content. */
  private readonly known = new Map<string, Matches>()
  /** Hashes of the names of what a marker took from this replica without naming it. */
  private readonly unnamed = new Map<StoredRecord, Set<string>>()
  /** The markers that have `names`, as if those were their tags. */
  private namers: EraseMarkers | undefined

  add(marker: StoredRecord, { salt, tags, all, names } = marker.value as Marker): void {
    if (names) {
      this.namers ??= new EraseMarkers()
      this.namers.add(marker, { salt, tags: names })
    }
    this.all.add(marker)
    if (all) this.total.add(marker)
    for (const [bucket, tag] of tags) pushTo(this.buckets, bucket, { marker, salt, tag })
  }

  copy(): EraseMarkers {
    const copy = new EraseMarkers()
    for (const marker of this.all.markers) copy.add(marker)
    for (const [marker, names] of this.unnamed) copy.unnamed.set(marker, new Set(names))
    return copy
  }

  /** Lets go of markers that were refused. */
  sweep(): void {
    const left = this.all.markers.filter((marker) => !marker.gone)
    this.all = new Matches()
    this.total = new Matches()
    this.buckets.clear()
    this.known.clear()
    this.namers = undefined
    for (const marker of left) this.add(marker)
  }

  get isEmpty(): boolean {
    return !this.all.markers.length
  }

  /** Every marker that matches the record. */
  matching(record: StoredRecord): StoredRecord[] {
    return this.matchingAbout(this.subjectsOf(record))
  }

  matchingAbout(named: readonly string[] | undefined): StoredRecord[] {
    return this.matchesOf(named).flatMap(({ markers }) => markers)
  }

  /** The markers that have a tag for one of the subjects. To erase everything is not to name it. */
  naming(named: readonly string[]): StoredRecord[] {
    const tagging = this.matchesOf(named).flatMap((matches) => (matches === this.total ? [] : matches.markers))
    return tagging.concat(this.namers?.naming(named) ?? [])
  }

  /** Notes that the markers took a record with these names, though they may not match what repeats it. */
  noteTaken(markers: readonly StoredRecord[], names: readonly string[]): void {
    for (const marker of markers)
      for (const name of names)
        if (!this.matchingAbout([name]).includes(marker))
          this.unnamed.set(marker, (this.unnamed.get(marker) ?? new Set<string>()).add(hashText(name)))
  }

  /** Whether the record repeats what one of those markers took, and its writer had not seen that marker. */
  repeatsTaken({ fields: { about = [] } }: StoredRecord, sees: (marker: StoredRecord) => boolean): boolean {
    for (const [marker, names] of this.unnamed)
      if (!marker.gone && !sees(marker) && about.some((name) => names.has(hashText(name)))) return true
    return false
  }

  /** Those of them that a writer must have seen for it to have seen them all. */
  latestFor(record: StoredRecord): StoredRecord[] {
    return this.latestAbout(this.subjectsOf(record))
  }

  latestAbout(named: readonly string[] | undefined): StoredRecord[] {
    return this.matchesOf(named).flatMap(({ latest }) => [...latest.values()])
  }

  /** A record is dead when its writer had not seen a marker that matches it, whatever its clock says. */
  kills(record: StoredRecord): boolean {
    return unseenBy(record, this.latestFor(record)).length > 0
  }

  killersOf(record: StoredRecord): StoredRecord[] {
    return unseenBy(record, this.matching(record)).filter(({ id }) => !record.outlives?.includes(id))
  }

  private subjectsOf(record: StoredRecord): string[] | undefined {
    return this.isEmpty || SYSTEM_TYPES.has(record.type) ? undefined : subjectsOf(record)
  }

  private matchesOf(named: readonly string[] | undefined): Matches[] {
    if (!named || this.isEmpty) return []
    if (named.includes(subjects.everything)) return [this.all]
    const found = [this.total]
    for (const subject of named) {
      const tags = this.buckets.get(bucketOf(subject))
      if (!tags) continue
      const name = tags.length > FEW_TAGS ? hashText(subject) : ''
      const matches = this.known.get(name) ?? new Matches()
      if (name) this.known.set(name, matches)
      for (const { marker, salt, tag } of tags.slice(matches.tried))
        if (hashText(salt + subject) === tag) matches.add(marker)
      matches.tried = tags.length
      found.push(matches)
    }
    return found
  }
}

function unseenBy({ fields }: StoredRecord, markers: StoredRecord[]): StoredRecord[] {
  if (!markers.length || !fields.saw) return markers
  const seen = vectorOf(fields.saw)
  return markers.filter(({ writer, clock }) => clock >= (seen.get(writer) ?? 0))
}
