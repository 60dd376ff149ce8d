import { openMemory } from '../../../packages/index.js'
import { openThread } from '../../../packages/prompt/public.js'
import { median } from '../figures.mjs'
import { INSTRUCTIONS, schema } from './timelines.js'

const options = { instructions: INSTRUCTIONS, tokenBudget: 2000 }
const ROUNDS = 40
const TURNS = 10

async function spaceOf({ facts, threads }) {
  const memory = await openMemory({ schema, space: 'bench', source: 'stated' })
  for (let from = 0; from < facts; from += 1000) {
    memory.commit((tx) => {
      for (let index = from; index < from + 1000; index++) tx.set(`pref.${index}`, `value ${index}`)
    })
  }
  for (let index = 0; index < threads; index++) {
    const thread = openThread(memory, `old-${index}`)
    thread.append({ role: 'user', content: 'Hello' })
    await thread.prepare(options)
  }
  return { facts, threads, memory, first: [], later: [] }
}

/** Median milliseconds of `prepare` after one change, in spaces that take turns so that noise falls on all alike. */
export async function prepareScaling() {
  const spaces = []
  for (const size of [
    [1000, 1],
    [100_000, 1],
    [1000, 10_000],
  ])
    spaces.push(await spaceOf({ facts: size[0], threads: size[1] }))
  for (let round = 0; round < ROUNDS; round++) {
    for (const { memory, facts, first, later } of spaces) {
      const thread = openThread(memory, `new-${round}`)
      for (let turn = 0; turn < TURNS; turn++) {
        // Every other change is of a new key, which moves the ordered index the most.
        memory.set(turn % 2 ? `pref.${(round * 7919 + turn) % facts}` : `pref.0.${round}.${turn}`, `changed ${round}`)
        thread.append({ role: 'user', content: 'What changed?' })
        const start = performance.now()
        await thread.prepare(options)
        ;(turn ? later : first).push(performance.now() - start)
        thread.append({ role: 'assistant', content: 'One fact.' })
      }
    }
  }
  await Promise.all(spaces.map(({ memory }) => memory.close()))
  return spaces.map(({ facts, threads, first, later }) => ({
    facts,
    threads,
    firstMs: median(first),
    laterMs: median(later),
  }))
}
