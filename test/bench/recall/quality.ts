import { defineSchema, fact, openMemory } from 'factweave'
import { note, observe, search } from 'factweave/agent'
import { estimateTokens, openThread } from 'factweave/prompt'
import { z } from 'zod'
import { type Conversation, evidenceRecall, mean, plainBm25, type Turn } from './locomo.js'

const schema = defineSchema({ '*': fact(z.string()) })

/** Ways to store a conversation. Each gives a function that stores one turn and returns the key of its hit. */
const FORMS = {
  facts: (memory) => (turn) => {
    memory.set(`turn.${turn.id}`, `${turn.speaker}: ${turn.text}`, { saidAt: turn.saidAt })
    return `turn.${turn.id}`
  },
  'facts, undated': (memory) => (turn) => {
    memory.set(turn.id, `${turn.speaker}: ${turn.text}`)
    return turn.id
  },
  notes: (memory) => (turn) => note(memory, `${turn.speaker}: ${turn.text}`, { saidAt: turn.saidAt }).noteId,
  messages: (memory, first) => asMessages(memory, first, (turn) => `${turn.speaker}: ${turn.text}`),
  'messages, no names': (memory, first) => asMessages(memory, first, (turn) => turn.text),
}

function asMessages(memory, first: Turn, contentOf) {
  const thread = openThread(memory, 'chat')
  return (turn) => {
    const role = turn.speaker === first.speaker ? 'user' : 'assistant'
    return thread.append({ role, content: contentOf(turn) }, { saidAt: turn.saidAt }).id
  }
}

async function load(form, turns: Turn[]) {
  const memory = await openMemory({ schema, space: 'bench', source: 'stated' })
  const store = form(memory, turns[0])
  const ids = new Map(turns.map((turn) => [store(turn), turn.id]))
  return { memory, idsOf: (hits) => hits.map(({ key }) => ids.get(key)) }
}

/** Evidence recall in the top 10 for each form, beside plain BM25's. */
export async function measureRecall(conversations: Conversation[]) {
  const bm25 = evidenceRecall(
    conversations,
    conversations.map(({ turns }) => plainBm25(turns)),
  )
  const rows = []
  for (const [name, form] of Object.entries(FORMS)) {
    const loaded = await Promise.all(conversations.map(({ turns }) => load(form, turns)))
    const ours = evidenceRecall(
      conversations,
      loaded.map(
        ({ memory, idsOf }) =>
          (query) =>
            idsOf(search(memory, query, { limit: 10 })),
      ),
    )
    rows.push({ form: name, ours, bm25, ratio: ours / bm25 })
  }
  return rows
}

/** What `observe` pushes, at its defaults, for a conversation's own questions and for those about another. */
export async function measureProactive(conversations: Conversation[]) {
  const loaded = await Promise.all(conversations.map(({ turns }) => load(FORMS.facts, turns)))
  const results = conversations.map(({ questions }, index) => {
    const { memory, idsOf } = loaded[index]
    const ask = ({ text, evidence }) => {
      const hits = observe(memory, text)
      const tokens = hits.reduce((sum, hit) => sum + estimateTokens(hit.text), 0)
      return { isHit: idsOf(hits).some((id) => evidence.includes(id)), count: hits.length, tokens }
    }
    return { own: questions.map(ask), other: conversations.at(index - 1).questions.map(ask) }
  })
  return ['own', 'other'].map((about) => {
    const all = results.flatMap((result) => result[about])
    return {
      about,
      hitRate: about === 'own' ? mean(all.map(({ isHit }) => Number(isHit))) : undefined,
      silent: mean(all.map(({ count }) => Number(!count))),
      memories: mean(all.map(({ count }) => count)),
      tokens: mean(all.map(({ tokens }) => tokens)),
    }
  })
}
