import { type Json, type Memory, type Pin, replicaOf } from '../../core/index.js'
import { type ThreadMessage, textOf } from '../../prompt/index.js'
import { isConsolidated, LONGEST_QUERY, search } from '../search/index.js'
import { MEMORIES } from '../tools/free-form.js'
import type { Keys } from './keys.js'
import type { LearnOptions } from './types.js'

const FOR_EACH_MESSAGE = 6
/** What is said next most often contradicts what was said last, and may share no word with it. */
const LATEST = 12

/** A memory that the model is shown. The key of a note is empty. */
export interface Related {
  readonly key: string
  readonly value: Json
}

/** The memories that the messages may repeat or contradict. */
export async function relatedTo(
  memory: Memory,
  view: Pin,
  keys: Keys,
  messages: readonly ThreadMessage[],
  { embed, signal }: LearnOptions,
): Promise<Related[]> {
  const latest = [...(keys.freeForm ? (view.state(MEMORIES)?.standing ?? []) : [])].sort((a, b) => b.saidAt - a.saidAt)
  const found: Related[] = latest.slice(0, LATEST).map(({ key, value = null }) => ({ key, value }))
  for (const message of messages) {
    const hits = await search(memory, textOf(message).slice(0, LONGEST_QUERY), {
      ...{ embed, signal, limit: FOR_EACH_MESSAGE, kinds: ['fact', 'note'] },
      filter: (hit) => (hit.kind === 'note' ? !isConsolidated(replicaOf(memory), hit) : !!keys.declarationOf(hit.key)),
    })
    for (const { kind, key, value, text } of hits)
      found.push(kind === 'note' ? { key: '', value: text } : { key, value })
  }
  return [...new Map(found.map((one) => [JSON.stringify(one), one])).values()]
}
