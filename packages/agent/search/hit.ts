import type { Json, Source } from '../../core/index.js'

export const HIT_KINDS = ['fact', 'document', 'note', 'message'] as const
export type HitKind = (typeof HIT_KINDS)[number]

/** One thing that search can find: a fact, a member of a set, an entry of a list, a passage, a note or a message. */
export interface Findable {
  readonly kind: HitKind
  /** The key of a fact or a document; the id of a note or a message. */
  readonly key: string
  /** Tells apart the hits that share a key. The same on every replica. */
  readonly id: string
  /** The value as text, without the key. */
  readonly text: string
  readonly value: Json
  readonly source: Source
  readonly saidAt: number
  /** Only on a message. */
  readonly thread?: string
  readonly role?: string
}

export interface Hit extends Findable {
  /** Above 0, and higher is better. It compares only with the other hits of one search. */
  readonly score: number
  /** Only on a message or a note, and never empty: the keys that took a value from it and no longer hold that value. */
  readonly outdated?: readonly string[]
}
