import { randomBytes } from 'node:crypto'
import type { Due, FeedTables, Services } from './services.js'

interface Place {
  seq: number
  dueAt: number
  heldUntil: number
}

/** For a store in memory. It also stands in, on each node, for an app's own store: then every start reads all spaces. */
export class MemoryServices implements Services, FeedTables {
  readonly feeds = this
  private readonly places = new Map<string, Map<string, Place>>()
  private readonly spaces: () => Promise<Iterable<string>>
  private bytes: Uint8Array | undefined
  private changes = 0

  constructor(spaces: () => Promise<Iterable<string>>) {
    this.spaces = spaces
  }

  async secret(): Promise<Uint8Array> {
    this.bytes ??= randomBytes(32)
    return this.bytes
  }

  changed(space: string): void {
    for (const places of this.places.values())
      places.set(space, { seq: ++this.changes, dueAt: 0, heldUntil: places.get(space)?.heldUntil ?? 0 })
  }

  forget(space: string): void {
    for (const places of this.places.values()) places.delete(space)
  }

  async changedAll(): Promise<void> {
    if (this.places.size) for (const space of await this.spaces()) this.changed(space)
  }

  async add(feed: string): Promise<void> {
    if (this.places.has(feed)) return
    const places = new Map<string, Place>()
    this.places.set(feed, places)
    try {
      for (const space of await this.spaces())
        if (!places.has(space)) places.set(space, { seq: 0, dueAt: 0, heldUntil: 0 })
    } catch (error) {
      this.places.delete(feed)
      throw error
    }
  }

  async remove(feed: string): Promise<void> {
    this.places.delete(feed)
  }

  async take(feed: string, now: number, until: number, limit: number): Promise<Due[]> {
    const taken: Due[] = []
    for (const [space, place] of this.places.get(feed) ?? []) {
      if (place.dueAt > now || place.heldUntil > now) continue
      place.heldUntil = until
      if (taken.push({ space, seq: place.seq }) === limit) break
    }
    return taken
  }

  async hold(feed: string, space: string, until: number): Promise<void> {
    const place = this.places.get(feed)?.get(space)
    if (place?.heldUntil) place.heldUntil = Math.max(place.heldUntil, until)
  }

  async finish(feed: string, { space, seq }: Due, againAt: number | undefined, rests = false): Promise<void> {
    const places = this.places.get(feed)
    const place = places?.get(space)
    if (!places || !place) return
    // It goes to the back of the queue.
    places.delete(space)
    const dueAt = place.seq === seq ? againAt : 0
    if (dueAt !== undefined) places.set(space, { seq: place.seq, dueAt, heldUntil: rests ? (againAt ?? 0) : 0 })
  }
}
