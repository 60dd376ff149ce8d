import { isName, isObject } from '../../core/index.js'
import type { Message } from '../messages/message.js'
import { resultsOf } from './tool-pairs.js'

/** The user's word on a call that needs approval. */
export interface Decision {
  readonly call: string
  readonly approved: boolean
  readonly reason?: string | undefined
}

/** What a node's value says of its part in a live turn. */
export interface Marks {
  /** It wants a reply. The number is how many minutes its writer's clock was ahead of UTC. */
  readonly ask?: number | undefined
  /** The lease that it was written under. */
  readonly reply?: string | undefined
  /** Names the request to regenerate that it serves. */
  readonly again?: string | undefined
  /** With `again`: the Lamport time of the latest user message that the reply began with. */
  readonly knew?: number | undefined
  readonly stopped?: true | undefined
  /** Of its tool calls, those that wait for the user's approval, and those whose result a device is to give. */
  readonly approval?: readonly string[] | undefined
  readonly input?: readonly string[] | undefined
  /** These two are on a tool message with no content, which no model or user is shown. */
  readonly decides?: Decision | undefined
  /** Approved calls that are about to run. */
  readonly runs?: readonly string[] | undefined
}

const NO_MARKS: Marks = Object.freeze({})
const MOST_MINUTES = 24 * 60

const nameOr = (value: unknown) => (isName(value) ? value : undefined)
const namesOr = (value: unknown) => (Array.isArray(value) && value.every(isName) ? value : undefined)

function decisionOr(value: unknown): Decision | undefined {
  if (!isObject(value) || !isName(value.call) || typeof value.approved !== 'boolean') return undefined
  return {
    call: value.call,
    approved: value.approved,
    reason: typeof value.reason === 'string' ? value.reason : undefined,
  }
}

export function marksIn({
  ask,
  reply,
  again,
  knew,
  stopped,
  approval,
  input,
  decides,
  runs,
}: Record<string, unknown>): Marks {
  if (ask === undefined && reply === undefined && stopped === undefined) return NO_MARKS
  const isOffset = Number.isInteger(ask) && Math.abs(ask as number) < MOST_MINUTES
  return {
    ask: isOffset ? (ask as number) : ask === undefined ? undefined : 0,
    reply: nameOr(reply),
    again: nameOr(again),
    knew: typeof knew === 'number' ? knew : undefined,
    stopped: stopped === true || undefined,
    approval: namesOr(approval),
    input: namesOr(input),
    decides: decisionOr(decides),
    runs: namesOr(runs),
  }
}

/** Whether a live reply wrote it, or whoever stopped one. */
export const isStep = ({ reply, stopped }: Marks): boolean => !!(reply || stopped)

export const isSilent = ({ decides, runs }: Marks): boolean => !!(decides || runs)

/** The calls that a node of a live turn answers. Several peers may answer one, and only one result of it shows. */
export const liveResultsOf = ({ message, marks }: { message?: Message | undefined; marks: Marks }): string[] =>
  message && marks !== NO_MARKS ? resultsOf(message).map(({ id }) => id) : []

/** The messages that hold nothing but marks. */
export const silentMessages = new WeakSet<Message>()

/** For each message that was asked, its `ask`. */
export const utcOffsets = new WeakMap<Message, number>()
