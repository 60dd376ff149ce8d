import type { Json, Source } from '../../../core/index.js'

/** What has become of something since it was shown. `unknown`: this handle lacks its memory, schema or latest writes. */
export type FactStatus = 'current' | 'changed' | 'retracted' | 'expired' | 'unknown'

/** A message or a note that something was taken from. */
export interface CitedMessage {
  readonly id: string
  readonly thread: string | undefined
  /** Undefined if it has been erased, is kept by the app, or could not be fetched. */
  readonly text: string | undefined
}

/** One write behind what was shown: a fact's value, a member of a set, an increment of a counter. */
export interface ShownClaim {
  readonly id: string
  readonly key: string
  readonly value: Json | undefined
  readonly source: Source
  readonly saidAt: number
  readonly quote: string | undefined
  readonly messages: readonly CitedMessage[]
  readonly status: FactStatus
}

export interface ShownFact {
  readonly key: string
  readonly scope: 'user' | 'thread' | 'shared'
  /** The space that holds it. */
  readonly space: string
  /** Its lines in the request, with any `+=` and `-=` that followed. */
  readonly text: string
  /** As shown. Undefined for a fact that was shown as in conflict. */
  readonly value: Json | undefined
  /** Where the request last told of it. */
  readonly via: 'snapshot' | 'change' | 'recall'
  /** The steps that were shown this value. */
  readonly steps: readonly string[]
  /** It lacks those that have been pruned, or that this handle cannot read. */
  readonly claims: readonly ShownClaim[]
  readonly status: FactStatus
  /** What `get` gives now. */
  readonly current: Json | undefined
}

/** What a request held beside whole facts. */
export interface ShownItem {
  readonly kind: 'recall' | 'note' | 'section' | 'summary'
  readonly id: string
  readonly text: string
  readonly steps: readonly string[]
  /** What it repeats, by its `about`. Both are empty for a summary. */
  readonly messages: readonly CitedMessage[]
  readonly claims: readonly ShownClaim[]
}

export interface ReplyExplanation {
  /**
   * `partial`: some lines or some steps' requests have been erased or pruned, or have yet to arrive. `gone`: nothing
   * that was shown can be read any more. `no_request`: the reply was appended with no `prepare` before it.
   */
  readonly journal: 'complete' | 'partial' | 'gone' | 'no_request'
  /** The ids of the reply's assistant messages, in order. A tool loop has several. */
  readonly steps: readonly string[]
  /** A fact that changed between two steps is listed once for each value. */
  readonly facts: readonly ShownFact[]
  readonly items: readonly ShownItem[]
  /** How many of the lines that it was shown have been erased since. Their keys went with them. */
  readonly erased: number
  /** Whether it was also shown private context, which is never listed. */
  readonly hasPrivate: boolean
}
