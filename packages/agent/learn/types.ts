import type { Json, Source, WaitOptions } from '../../core/index.js'
import type { SearchOptions } from '../search/index.js'

/** Calls a model. It gives the reply's text, or the object that it has parsed from that. */
export type Generate = (
  request: { readonly system: string; readonly prompt: string; readonly schema: Readonly<Record<string, Json>> },
  context: { readonly signal: AbortSignal },
) => Promise<unknown>

/** One change that the model has proposed, and that has passed the library's checks. */
export interface Proposal {
  readonly id: string
  readonly action: 'add' | 'retract'
  /** Empty for a note, which is where a free-form memory goes if the schema has no set `memories`. */
  readonly key: string
  /** Unset where a whole key is retracted. For a counter, the amount to add. */
  readonly value?: Json | undefined
  /** The member of the same set, or the note, that it takes the place of. */
  readonly replaces?: Json | undefined
  /** When it stops being true, in epoch milliseconds. */
  readonly validTo?: number | undefined
  /** The user's words, and where and when they said them. */
  readonly quote: string
  readonly thread: string
  readonly message: string
  readonly saidAt: number
  /** For a counter or a list, if the message is an edit or has been edited: the ids of its other versions. */
  readonly versions?: readonly string[] | undefined
}

export type Verdict = boolean | 'confirm'

export interface LearnOptions extends WaitOptions {
  generate: Generate
  /** More for the model to go by, such as what is worth keeping in this app. */
  instructions?: string | undefined
  /** `false` vetoes a proposal, and `confirm` leaves it to the user: see `proposals`. */
  review?: ((proposal: Proposal) => Verdict | Promise<Verdict>) | undefined
  /** Keys for which it returns false are neither shown to the model nor written. */
  filter?: ((key: string) => boolean) | undefined
  /** The source of what is learned. Default `stated`. Match the token's, or the server refuses the writes. */
  maxSource?: Source | undefined
  /** Finds the related memories by meaning too. */
  embed?: SearchOptions['embed']
  /** Messages that were said before this time, in epoch milliseconds, are passed over. */
  since?: number | undefined
}

export interface Learned {
  /** How many of the user's messages were read. */
  readonly messages: number
  readonly applied: readonly Proposal[]
  /** Those that wait for the user. */
  readonly waiting: readonly Proposal[]
  /** What the model proposed in vain, and why. */
  readonly dropped: readonly { readonly proposed: unknown; readonly reason: string }[]
}
