import type { Replica, SyncLink } from '../../core/index.js'
import { callsOf } from '../conversation/tool-pairs.js'
import type { Turn } from '../types.js'
import type { Message, ToolCallPart } from './message.js'

type Place = Pick<Turn, 'threadId' | 'conversation'>

/** The subjects whose content a call's arguments repeat. None for a tool that it does not know. */
type Describe = (call: ToolCallPart, place: Place) => readonly string[]

const describers = new WeakMap<SyncLink, Map<string, Describe>>()

/**
 * A model's message is stored before its calls run, and a record never changes. So tools say beforehand how to
 * tell what a call repeats, and erasing any of that erases the message. The same `name` again replaces the first.
 */
export function describeCalls({ link, scope }: Replica, name: string, describe: Describe): void {
  describers.set(link, (describers.get(link) ?? new Map<string, Describe>()).set(`${scope}\n${name}`, describe))
}

export function subjectsOfCalls(replica: Replica, message: Message, place: () => Place): string[] {
  const all = [...(describers.get(replica.link)?.values() ?? [])]
  return callsOf(message).flatMap((call) => all.flatMap((describe) => describe(call, place())))
}
