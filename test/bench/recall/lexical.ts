// The ranking by words on chats other than LoCoMo's.
import { defineSchema, openMemory } from 'factweave'
import { search } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { outsideData } from '../../support/outside-data.js'
import { askedReplies, type Chats, hiddenPreferences, hiddenTalk, readHaystacks, shortTalk } from './chats.js'
import { OTHER_LANGUAGES } from './languages.js'
import { evidenceRecall, plainBm25, readLocomo } from './locomo.js'

const schema = defineSchema({})
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => from + at)

async function finderOf({ turns }: Chats) {
  const memory = await openMemory({ schema, space: 'bench', source: 'stated' })
  const ids = new Map<string, string>()
  for (const { id, thread, role, text, saidAt } of turns)
    ids.set(openThread(memory, thread).append({ role, content: text }, { saidAt }).id, id)
  return (query: string) => search(memory, query, { limit: 10 }).map(({ key }) => ids.get(key))
}

/** Evidence recall among the first `top` hits, beside plain BM25's. */
export async function measureChats(users: Chats[], top = 10) {
  const recallOf = (finders: ((query: string) => string[])[]) =>
    evidenceRecall(
      users,
      finders.map((find) => (query) => find(query).slice(0, top)),
    )
  const ours = recallOf(await Promise.all(users.map(finderOf)))
  const bm25 = recallOf(users.map(({ turns }) => plainBm25(turns)))
  return { questions: users.flatMap(({ questions }) => questions).length, ours, bm25, ratio: ours / bm25 }
}

/** Each set that has its data, as the part that weights were chosen on and the part that was held out. */
export function chatSets(): Record<string, [development: Chats[], heldOut: Chats[]]> {
  const [replies, preferences, locomo] = ['long-replies', 'prefeval-half', 'locomo-first5'].map((name) =>
    outsideData(`recall/${name}.json`),
  )
  const timelines = ['content_writer', 'financial_analyst', 'sales_manager', 'software_engineer'].map((name) =>
    outsideData(`timelines/weekly.${name}.json`),
  )
  const splitAt = (users: Chats[], at: number) => [users.slice(0, at), users.slice(at)]
  const sets = {}
  if (timelines.every(Boolean)) sets['short talk'] = splitAt(timelines.map(shortTalk), 2)
  if (!replies) return sets
  const hay = readHaystacks(replies)
  if (preferences) sets['PrefEval among long replies'] = splitAt(hiddenPreferences(preferences, hay, range(0, 42)), 18)
  if (locomo) sets['LoCoMo among long replies'] = splitAt(hiddenTalk(readLocomo(locomo), hay), 3)
  sets['a long reply, by its words'] = [0, 1].map((user) => askedReplies(hay, user))
  return sets
}

export async function measureLexical() {
  const rows = []
  for (const [set, parts] of Object.entries(chatSets()))
    for (const [at, users] of parts.entries())
      rows.push({ set, part: at ? 'held out' : 'development', ...(await measureChats(users)) })
  for (const top of [10, 1])
    rows.push({
      set: 'ten languages, model-written',
      part: `top ${top}`,
      ...(await measureChats(OTHER_LANGUAGES, top)),
    })
  return rows
}
