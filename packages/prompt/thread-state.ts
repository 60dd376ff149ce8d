import type { Replica } from '../core/index.js'
import type { Branch } from './conversation/branch.js'
import { ownTranscript, storedTranscript, type Transcript } from './conversation/transcript.js'
import { carryErasures, type Layer } from './journal/layers.js'
import type { Message } from './message.js'

/** What a handle knows of its thread. */
export interface ThreadState {
  readonly id: string
  readonly replica: Replica
  readonly branch: Branch
  /** The most widely shared first. */
  readonly layers: readonly Layer[]
}

export function transcriptOf({ branch }: ThreadState, messages: readonly Message[] | undefined): Transcript {
  return messages === undefined ? storedTranscript(branch) : ownTranscript(branch.tree, messages)
}

/** Call before reading a journal or a summary. */
export function catchUpOnErasures({ replica, layers }: ThreadState): void {
  for (const layer of layers) carryErasures(replica, layer)
}
