import { defineSchema, fact, openMemory } from 'factweave'
import { search } from 'factweave/agent'
import MiniSearch from 'minisearch'
import { z } from 'zod'
import { seeded } from '../../support/random.js'

const schema = defineSchema({ 'fact.*': fact(z.string()) })
const VOCABULARY = 30_000
const QUERIES = 100

function cpuMs(run: () => unknown): number {
  const start = process.cpuUsage()
  run()
  const { user, system } = process.cpuUsage(start)
  return (user + system) / 1000
}

/** Times the same queries here and on a bare MiniSearch, over made-up facts whose words follow Zipf's law. */
export async function measureSpeed(count: number, style: 'phrases' | 'sentences') {
  const random = seeded(1)
  const syllable = () => random.pick([...'bdfgklmnprtvz']) + random.pick([...'aiou'])
  const vocabulary = Array.from({ length: VOCABULARY }, () => syllable() + syllable() + syllable() + syllable())
  const common = () => vocabulary[Math.floor(VOCABULARY ** random()) - 1]
  const rare = () => vocabulary[VOCABULARY / 2 + random.int(VOCABULARY / 2)]
  const phrase = (length: number, word = common) => Array.from({ length }, word).join(' ')
  const facts = Array.from({ length: count }, (_, index) => ({
    id: `fact.${index}`,
    text: phrase(5 + random.int(10)) + (style === 'sentences' ? '.' : ''),
  }))

  const memory = await openMemory({ schema, space: 'bench', source: 'stated' })
  for (let start = 0; start < count; start += 5000)
    memory.commit((tx) => {
      for (const { id, text } of facts.slice(start, start + 5000)) tx.set(id, text)
    })
  const peer = new MiniSearch({ fields: ['text'] })
  const rows = [
    { task: 'building the index', ours: cpuMs(() => search(memory, 'x')), peer: cpuMs(() => peer.addAll(facts)) },
  ]
  const compare = (task: string, query: () => string, repeats: number) => {
    const queries = Array.from({ length: QUERIES * repeats }, query)
    const each = (find: (query: string) => unknown) =>
      Math.min(...[1, 2, 3].map(() => cpuMs(() => queries.map(find)))) / queries.length
    rows.push({
      task,
      ours: each((text) => search(memory, text)),
      peer: each((text) => peer.search(text).slice(0, 10)),
    })
  }
  compare('three words drawn as in the facts', () => phrase(3), 0.5)
  compare('one rare word', () => phrase(1, rare), 20)
  let added = 0
  const afterWrite = (write: (id: string, text: string) => unknown) =>
    cpuMs(() => Array.from({ length: 1000 }, () => write(`fact.new${added++}`, phrase(8, rare)))) / 1000
  rows.push({
    task: 'a write, then a query for it',
    ours: afterWrite((id, text) => [memory.set(id, text), search(memory, text)]),
    peer: afterWrite((id, text) => [peer.add({ id, text }), peer.search(text)]),
  })
  return rows.map((row) => ({ style, ...row, ratio: row.ours / row.peer }))
}
