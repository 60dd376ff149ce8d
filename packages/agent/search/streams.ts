import { compareSaid, countBefore, getOrAdd } from '../../core/index.js'
import { type Entry, recordOf } from './entry.js'

/** Remarks further apart than this belong to different conversations. */
const LONGEST_PAUSE_MS = 6 * 3_600_000

/** Chains each remark to its neighbours in the order of speech, which does not depend on the order of arrival. */
export class Streams {
  private readonly streams = new Map<string, Entry[]>()

  add(entry: Entry): void {
    const name = entry.item.remark?.stream
    if (name === undefined) return
    const stream = getOrAdd(this.streams, name, () => [])
    const place = placeOf(entry, stream)
    stream.splice(place, 0, entry)
    join(stream[place - 1], entry)
    join(entry, stream[place + 1])
  }

  remove(entry: Entry): void {
    const name = entry.item.remark?.stream
    if (name === undefined) return
    const stream = this.streams.get(name) as Entry[]
    const place = placeOf(entry, stream)
    stream.splice(place, 1)
    join(stream[place - 1], stream[place])
    if (!stream.length) this.streams.delete(name)
  }
}

function placeOf(entry: Entry, stream: readonly Entry[]): number {
  return countBefore(stream, (other) => compareSaid(recordOf(other), recordOf(entry)) < 0)
}

function join(first: Entry | undefined, second: Entry | undefined): void {
  const isClose = first && second && recordOf(second).saidAt - recordOf(first).saidAt <= LONGEST_PAUSE_MS
  if (first) first.after = isClose ? second : undefined
  if (second) second.before = isClose ? first : undefined
}
