// Search quality against plain BM25, proactive recall, and speed against MiniSearch. --json prints JSON.
import { outsideData } from '../../support/outside-data.js'
import { progress } from '../figures.mjs'
import { measureLexical } from './lexical.js'
import { readLocomo } from './locomo.js'
import { measureProactive, measureRecall } from './quality.js'
import { measureSpeed } from './speed.js'

/** The ranking's weights were chosen on this many conversations, from the first. */
const DEVELOPMENT = 3
const FACTS = 100_000

const path = outsideData('recall/locomo-first5.json')
const all = path ? readLocomo(path) : []
const splits = Object.entries({ development: all.slice(0, DEVELOPMENT), 'held out': all.slice(DEVELOPMENT) })

async function bySplit(measure) {
  const rows = []
  for (const [split, part] of splits)
    if (part.length) rows.push(...(await measure(part)).map((row) => ({ split, ...row })))
  return rows
}

const PARTS = {
  recall: () => bySplit(measureRecall),
  lexical: measureLexical,
  proactive: () => bySplit(measureProactive),
  speed: async () => [...(await measureSpeed(FACTS, 'phrases')), ...(await measureSpeed(FACTS, 'sentences'))],
}
const results = {}
for (const [name, measure] of Object.entries(PARTS)) {
  progress(name)
  results[name] = await measure()
}

function printTable(title: string, headings: string[], rows: object[]): void {
  if (!rows.length) return
  const cell = (value) => (typeof value === 'number' ? Number(value.toPrecision(3)) : (value ?? ''))
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => Object.values(row).map(cell))]
  console.log(`### ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`)
}

if (process.argv.includes('--json')) console.log(JSON.stringify(results, undefined, 2))
else {
  printTable(
    'Evidence recall in the top 10 on LoCoMo, with no model',
    ['conversations', 'stored as', 'factweave', 'plain BM25', 'ratio'],
    results.recall,
  )
  printTable(
    'Evidence recall in the top 10 on other chats, with no model',
    ['set', 'part', 'questions', 'factweave', 'plain BM25', 'ratio'],
    results.lexical,
  )
  printTable(
    'Proactive recall, for each question',
    ['conversations', 'whose questions', 'hit rate', 'nothing pushed', 'memories pushed', 'tokens added'],
    results.proactive,
  )
  printTable(
    `CPU milliseconds over ${FACTS.toLocaleString('en')} facts`,
    ['facts', 'task', 'factweave', 'MiniSearch', 'ratio'],
    results.speed,
  )
}
