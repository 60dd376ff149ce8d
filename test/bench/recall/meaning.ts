// Search and proactive recall with all-MiniLM-L6-v2, beside words alone. --json prints JSON.
// --development leaves out the held-out parts, so that a change can be tried without seeing them.
import { readFileSync } from 'node:fs'
import { defineSchema, openMemory } from 'factweave'
import { type Embed, note, observe, search } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { localEmbedder } from 'factweave/transformers'
import { outsideData } from '../../support/outside-data.js'
import { progress } from '../figures.mjs'
import { type Conversation, mean, readLocomo } from './locomo.js'

/** The weights and bars were chosen on the first conversations, and on every second user. */
const DEVELOPMENT_CONVERSATIONS = 3
const USERS = 50
const FIRST_USER = { development: 0, 'held out': 1 }

const model = localEmbedder({ threads: 1 })
const known = new Map<string, ArrayLike<number>>()
/** Each question is asked several times, and embedded once. */
const embed: Embed = async (texts, options) => {
  for (const text of texts) if (!known.has(text)) known.set(text, (await model([text], options))[0])
  return texts.map((text) => known.get(text))
}
const WAYS = { words: {}, 'words and meaning': { embed, timeoutMs: 600_000 } }

const isMeasured = ([split]: [string, unknown]) => split === 'development' || !process.argv.includes('--development')
const open = () => openMemory({ schema: defineSchema({}), space: 'bench', source: 'stated' })
const sessionOf = (turnId: string) => turnId.split(':')[0]
const share = (wanted: string[], found: string[]) => mean(wanted.map((id) => Number(found.includes(id))))
const averaged = (rows: object[]) =>
  Object.fromEntries(Object.keys(rows[0]).map((name) => [name, mean(rows.flatMap((row) => row[name] ?? []))]))

/** One row for each question. `stranger` supplies the unrelated questions. */
async function askConversation({ turns, questions }: Conversation, stranger: Conversation, way) {
  progress('a conversation of LoCoMo')
  const memory = await open()
  const thread = openThread(memory, 'chat')
  const ids = new Map(
    turns.map(({ id, speaker, text, saidAt }) => {
      const role = speaker === turns[0].speaker ? 'user' : 'assistant'
      return [thread.append({ role, content: `${speaker}: ${text}` }, { saidAt }).id, id]
    }),
  )
  const idsOf = (hits) => hits.map(({ key }) => ids.get(key))
  const rows = []
  for (const { text, evidence } of questions) {
    const found = idsOf(await search(memory, text, { ...way, limit: 200 }))
    const sessions = [...new Set<string>(found.map(sessionOf))].slice(0, 10)
    rows.push({
      'evidence in top 10': share(evidence, found.slice(0, 10)),
      'sessions in top 10': share([...new Set(evidence.map(sessionOf))], sessions),
      'evidence pushed': Number(share(evidence, idsOf(await observe(memory, text, way))) > 0),
      'silent if unrelated': undefined,
    })
  }
  for (const { text } of stranger.questions)
    rows.push({ 'silent if unrelated': Number(!(await observe(memory, text, way)).length) })
  return rows
}

async function measureLocomo(path: string) {
  const all = readLocomo(path)
  const splits = {
    development: all.slice(0, DEVELOPMENT_CONVERSATIONS),
    'held out': all.slice(DEVELOPMENT_CONVERSATIONS),
  }
  const results = []
  for (const [split, part] of Object.entries(splits).filter(isMeasured))
    for (const [by, way] of Object.entries(WAYS)) {
      const rows = []
      for (const [index, one] of part.entries()) rows.push(...(await askConversation(one, part.at(index - 1), way)))
      results.push({ split, by, ...averaged(rows) })
    }
  return results
}

/** A user has one preference on each topic. A question is unrelated once the preference on its topic is hidden. */
async function askUser(cases: { preference: string; question: string }[], way) {
  const memory = await open()
  const ids = cases.map(({ preference }) => note(memory, preference).noteId)
  const rows = []
  for (const [index, { question }] of cases.entries()) {
    const hits = await observe(memory, question, { ...way, limit: 3 })
    const others = await observe(memory, question, { ...way, limit: 3, filter: ({ key }) => key !== ids[index] })
    rows.push({
      'right preference': Number(hits.some(({ key }) => key === ids[index])),
      'silent if unrelated': Number(!others.length),
    })
  }
  return rows
}

async function measurePrefEval(path: string) {
  const topics = Object.values<{ stated }>(JSON.parse(readFileSync(path, 'utf8')))
  const results = []
  for (const [split, first] of Object.entries(FIRST_USER).filter(isMeasured))
    for (const [by, way] of Object.entries(WAYS)) {
      const rows = []
      for (let user = first; user < USERS; user += 2)
        rows.push(
          ...(await askUser(
            topics.flatMap(({ stated }) => stated[user] ?? []),
            way,
          )),
        )
      results.push({ split, by, ...averaged(rows) })
    }
  return results
}

const [locomo, prefEval] = ['recall/locomo-first5.json', 'recall/prefeval-half.json'].map(outsideData)
const results = {
  LoCoMo: locomo ? await measureLocomo(locomo) : [],
  PrefEval: prefEval ? await measurePrefEval(prefEval) : [],
}

if (process.argv.includes('--json')) console.log(JSON.stringify(results, undefined, 2))
else
  for (const [title, rows] of Object.entries(results)) {
    if (!rows.length) continue
    const cell = (value) => (typeof value === 'number' ? value.toFixed(3) : value)
    const headings = Object.keys(rows[0])
    const lines = [headings, headings.map(() => '---'), ...rows.map((row) => Object.values(row).map(cell))]
    console.log(`### ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`)
  }
