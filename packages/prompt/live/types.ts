import type { WaitOptions } from '../../core/index.js'
import type { Message, ThreadMessage, ToolCallPart } from '../messages/message.js'

/** A part of a reply that is not stored yet. Given to `reply.write`, it is the next piece of that part. */
export type LivePart =
  | { readonly type: 'text' | 'thinking'; readonly text: string }
  /** `input` is JSON text, as far as the model has written it. */
  | { readonly type: 'tool-call'; readonly id: string; readonly name: string; readonly input: string }
  /** What a tool that is still running has to show. */
  | { readonly type: 'tool-result'; readonly id: string; readonly output: unknown }

/** A tool call that the user has to answer. */
export interface WaitingCall extends ToolCallPart {
  /** `approval` takes `thread.approve`. `input` takes a result, appended in a tool message. */
  readonly needs: 'approval' | 'input'
  /** Set once it has been approved or denied, until it has run. */
  readonly approved?: boolean | undefined
}

/** A reply that is owed. It is the same object until something in it changes. */
export interface Live {
  /** `paused` waits for the user to answer its `calls`. */
  readonly status: 'waiting' | 'answering' | 'paused' | 'failed'
  /** The id of the message that is being answered. */
  readonly question: string
  /** The actor that is answering. */
  readonly by?: string | undefined
  /** What has been streamed and is not yet in `messages`. */
  readonly parts: readonly LivePart[]
  readonly calls: readonly WaitingCall[]
  /** Why it failed. */
  readonly error?: string | undefined
}

export interface StartReplyOptions extends WaitOptions {
  /** Another peer can take over within this time of this one's death. Default 10,000. */
  leaseMs?: number | undefined
  /** The reply fails if nothing is written to it for this long. Default: ten minutes. */
  idleMs?: number | undefined
  /** With false, it rejects while no server is in reach, where it would otherwise answer by itself. */
  offline?: boolean | undefined
  /** When it aborts, the reply ends and another peer may take it over at once. */
  signal?: AbortSignal | undefined
}

export interface StepOptions {
  /** The ids of the message's tool calls that must not run until the user has approved them. */
  approval?: readonly string[] | undefined
  /** And of those whose result a device is to give. */
  input?: readonly string[] | undefined
}

/** The right to answer a thread's question. End it with `finish` or `fail`. Its functions need no `this`. */
export interface Reply {
  /** Aborts on a stop or an erasure, and when the lease is lost. Its reason's `code` is `stopped`, `erased` or `lease_lost`. */
  readonly signal: AbortSignal
  /** Calls that the user has approved. Run them, and append their results, before the next request. */
  readonly approved: readonly ToolCallPart[]
  /** Shows a piece on every device. Nothing of it is stored until the step ends. */
  write(piece: string | LivePart): void
  /** Stores a step: the model's tool calls, or their results. Await it before you run a call. */
  append(message: Message, options?: StepOptions): Promise<ThreadMessage>
  /**
   * Stores the model's last message, by default what was written since the last step, and lets go of the turn. It
   * resolves after a stop too, and rejects with `erased` or `lease_lost` if the reply was dropped.
   */
  finish(message?: Message): Promise<void>
  /** Shows the turn as failed on every device, until one retries it. They all can read `reason`. */
  fail(reason?: string): Promise<void>
}
