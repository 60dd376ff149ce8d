import { openMemory } from '../../../packages/index.js'
import { openThread } from '../../../packages/prompt/public.js'
import { applyOps, INSTRUCTIONS, schema, threadsOf } from './timelines.js'

async function sizeOf(timeline, { withMessages, withJournals }) {
  let now = 0
  const memory = await openMemory({ schema, space: 'bench', source: 'stated', now: () => now })
  for (const [id, messages] of threadsOf(timeline, 'session')) {
    const thread = openThread(memory, id)
    for (const { role, text, at, ops } of messages) {
      now = Date.parse(at)
      if (ops?.length) memory.commit((tx) => applyOps(tx, ops))
      if (withMessages) thread.append({ role, content: text })
      if (withJournals && role === 'user') await thread.prepare({ instructions: INSTRUCTIONS })
    }
  }
  const { length } = memory.changes()
  await memory.close()
  return length
}

/** Bytes of the encoded space, with a thread a session and a turn at every user message. */
export async function journalSize(timeline) {
  const facts = await sizeOf(timeline, { withMessages: false, withJournals: false })
  const withMessages = await sizeOf(timeline, { withMessages: true, withJournals: false })
  const all = await sizeOf(timeline, { withMessages: true, withJournals: true })
  return {
    timeline: timeline.name,
    threads: timeline.sessions.length,
    journals: all - withMessages,
    messages: withMessages - facts,
    text: timeline.sessions
      .flatMap(({ messages }) => messages)
      .reduce((sum, { text }) => sum + Buffer.byteLength(text), 0),
  }
}
