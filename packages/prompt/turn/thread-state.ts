import { fail, type Replica } from '../../core/index.js'
import type { Branch } from '../conversation/branch.js'
import type { Pending } from '../conversation/question.js'
import { ownTranscript, storedTranscript, type Transcript } from '../conversation/transcript.js'
import type { Cipher } from '../journal/cipher.js'
import { carryErasures, type Layer } from '../journal/layers.js'
import type { Message } from '../messages/message.js'
import type { Tail } from '../tail/tail.js'
import type { PrepareOptions } from '../types.js'

/** What a handle knows of its thread. */
export interface ThreadState {
  readonly id: string
  readonly replica: Replica
  readonly branch: Branch
  /** Set where part of the thread may be elided. */
  readonly tail: Tail | undefined
  readonly pending: Pending
  /** As last given to `prepare`. */
  window: Pick<PrepareOptions, 'contextWindow' | 'countTokens'>
  /** The most widely shared first. */
  layers: readonly Layer[]
  /** Set once a turn has had private context. */
  cipher?: Cipher | undefined
}

export const statesOfHandles = new WeakMap<object, ThreadState>()

export const stateOfHandle = (thread: object): ThreadState =>
  statesOfHandles.get(thread) ?? fail('invalid_argument', 'Expected a thread: pass what `await loadThread(…)` gave.')

export function transcriptOf({ branch }: ThreadState, messages: readonly Message[] | undefined): Transcript {
  return messages === undefined ? storedTranscript(branch) : ownTranscript(branch.tree, messages)
}

/** Call before reading a journal or a summary. */
export function catchUpOnErasures({ replica, layers }: ThreadState): void {
  for (const layer of layers) carryErasures(replica, layer)
}
