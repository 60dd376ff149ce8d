import { asError, type Json, type Random, randomText, type Unsubscribe } from '../../core/index.js'
import { presenceLimits } from '../../protocol/index.js'
import type { Clock } from '../clock.js'
import type { Observer } from '../events.js'
import type { Store } from '../store/store.js'

const { intervalMs: INTERVAL_MS, silenceMs: SILENCE_MS } = presenceLimits
/** A node repeats all its values this often, which mends a lost message and shows that it lives. */
const REPEAT_MS = 10_000

/** What one node tells the others about one topic. */
interface News {
  node: string
  topic: string
  /** By member. One that has no value any more is listed alone. With `from`, it is what a list has gained there. */
  values: [member: number, value?: Json, from?: number][]
  /** These are all the values that the node has. */
  isWhole: boolean
  /** The node wants all of the others' values. */
  asks: boolean
}

/** One holder of a value in a topic, and reader of everyone's. */
export interface Membership {
  /** Replaces this member's value. Nothing can change another member's. */
  set(value: Json | undefined): void
  /** Adds to this member's value, which must be a list. The other nodes are sent only what is new. */
  append(item: Json): void
  /** The values of all members, on every node. */
  values(): Json[]
  leave(): void
}

interface Topic {
  readonly name: string
  readonly listeners: Map<number, () => void>
  readonly values: Map<number, Json>
  readonly nodes: Map<string, { values: Map<number, Json>; heardAt: number }>
  readonly intervalMs: number
  /** When another node last showed that it has members. */
  othersAt: number
  /** What the other nodes have yet to be told: for each member, its value or its list from some place on. */
  unsent: { members: Map<number, number | undefined>; isWhole: boolean; asks: boolean }
  isChanged: boolean
  flushedAt: number
  repeatedAt: number
  cancelFlush: (() => void) | undefined
}

interface Surroundings {
  readonly store: Store
  readonly clock: Clock
  readonly random: Random
  readonly emit: Observer
}

/**
 * Fans out values that are never stored, within this node and through the store's channel. Each member of a topic holds
 * one value, and only its latest counts: so bursts coalesce, and a late joiner or a slow reader needs no backlog.
 * It knows nothing of rooms, and so never waits for a commit.
 */
export class Topics {
  private readonly topics = new Map<string, Topic>()
  private readonly host: Surroundings
  private node = ''
  private members = 0
  private unlisten: Unsubscribe | undefined

  constructor(host: Surroundings) {
    this.host = host
  }

  /** How many members the topic has on this node. */
  count(name: string, onlyWithValues = false): number {
    return this.topics.get(name)?.[onlyWithValues ? 'values' : 'listeners'].size ?? 0
  }

  /** `changed` is called soon after joining, and then after any value may have changed. It must not throw. */
  join(name: string, changed: () => void, intervalMs: number = INTERVAL_MS): Membership {
    const topic = this.topics.get(name) ?? this.open(name, intervalMs)
    const member = ++this.members
    const set = (value: Json | undefined) => {
      if (!topic.listeners.has(member)) return
      if (value === undefined) topic.values.delete(member)
      else topic.values.set(member, value)
      topic.unsent.members.set(member, undefined)
      this.markChanged(topic)
    }
    topic.listeners.set(member, changed)
    this.markChanged(topic)
    return {
      set,
      append: (item) => {
        const list = topic.values.get(member) as Json[] | undefined
        if (!list) return
        const { members } = topic.unsent
        if (this.isHeard(topic) && !members.has(member)) members.set(member, list.length)
        list.push(item)
        this.markChanged(topic)
      },
      values: () => [topic, ...topic.nodes.values()].flatMap(({ values }) => [...values.values()]),
      leave() {
        set(undefined)
        topic.listeners.delete(member)
      },
    }
  }

  /** For when messages between the nodes may have been lost. */
  resync(): void {
    for (const topic of this.topics.values()) this.repeat(topic, true)
  }

  /** Called every few seconds. */
  tick(now: number): void {
    for (const topic of this.topics.values()) {
      if (Math.abs(now - topic.repeatedAt) >= REPEAT_MS) this.repeat(topic, false)
      for (const [node, { heardAt }] of topic.nodes) {
        if (now - heardAt < SILENCE_MS) continue
        topic.nodes.delete(node)
        this.markChanged(topic)
      }
    }
  }

  /** Call it once the members have left, so that the other nodes hear of that. */
  close(): void {
    for (const topic of this.topics.values()) this.flush(topic)
    this.unlisten?.()
  }

  private open(name: string, intervalMs: number): Topic {
    const { store, random, clock } = this.host
    // Only now, so that a server on which nobody is ever present asks nothing of its store.
    this.node ||= randomText(random)
    this.withStore(() => {
      this.unlisten ??= store.channel?.listen((message) => this.withStore(() => this.hear(JSON.parse(message))))
    })
    const topic: Topic = {
      name,
      listeners: new Map(),
      values: new Map(),
      nodes: new Map(),
      intervalMs,
      othersAt: Number.NEGATIVE_INFINITY,
      unsent: { members: new Map(), isWhole: true, asks: true },
      isChanged: false,
      flushedAt: Number.NEGATIVE_INFINITY,
      repeatedAt: clock.now(),
      cancelFlush: undefined,
    }
    this.topics.set(name, topic)
    return topic
  }

  private hear({ node, topic: name, values: changes, isWhole, asks }: News): void {
    const topic = this.topics.get(name)
    if (!topic || node === this.node) return
    const values = new Map(isWhole ? [] : topic.nodes.get(node)?.values)
    // Lists have grown untold while nobody seemed to listen.
    const isBehind = !this.isHeard(topic) && topic.values.size > 0
    topic.othersAt = this.host.clock.now()
    for (const [member, value, from] of changes) {
      const list = values.get(member) as Json[] | undefined
      if (value === undefined) values.delete(member)
      else if (from === undefined) values.set(member, value)
      else if (list?.length === from) for (const item of value as Json[]) list.push(item)
      else this.repeat(topic, true)
    }
    if (values.size) topic.nodes.set(node, { values, heardAt: this.host.clock.now() })
    else topic.nodes.delete(node)
    if (asks || isBehind) this.repeat(topic, false)
    this.markChanged(topic)
  }

  private isHeard(topic: Topic): boolean {
    return this.host.clock.now() - topic.othersAt < SILENCE_MS
  }

  private repeat(topic: Topic, asks: boolean): void {
    topic.repeatedAt = this.host.clock.now()
    topic.unsent.isWhole = true
    topic.unsent.asks ||= asks
    this.flushSoon(topic)
  }

  private markChanged(topic: Topic): void {
    topic.isChanged = true
    this.flushSoon(topic)
  }

  private flushSoon(topic: Topic): void {
    const { clock } = this.host
    const waitMs = Math.min(topic.intervalMs, Math.max(0, topic.flushedAt + topic.intervalMs - clock.now()))
    topic.cancelFlush ??= clock.after(waitMs, () => this.flush(topic))
  }

  private flush(topic: Topic): void {
    const { name, values, listeners, isChanged } = topic
    const { members, isWhole, asks } = topic.unsent
    topic.cancelFlush?.()
    topic.cancelFlush = undefined
    topic.flushedAt = this.host.clock.now()
    topic.unsent = { members: new Map(), isWhole: false, asks: false }
    topic.isChanged = false
    if (!listeners.size) this.topics.delete(name)
    if (isWhole || members.size) {
      const changes = [...(isWhole ? values : members).keys()].map((one): News['values'][number] => {
        const [value, from] = [values.get(one), isWhole ? undefined : members.get(one)]
        if (value === undefined) return [one]
        return from === undefined ? [one, value] : [one, (value as Json[]).slice(from), from]
      })
      const news: News = { node: this.node, topic: name, values: changes, isWhole, asks }
      this.withStore(() => this.host.store.channel?.send(JSON.stringify(news)))
    }
    if (isChanged) for (const changed of listeners.values()) changed()
  }

  /** The channel may be an app's own. If it fails, this node's members still see each other. */
  private withStore(work: () => void): void {
    try {
      work()
    } catch (cause) {
      const error = asError(cause, 'storage_failed', "The store's channel failed")
      this.host.emit({ type: 'error', space: undefined, error })
    }
  }
}
