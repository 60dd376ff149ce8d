import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineSchema, fact } from '../../packages/core/index.js'
import { exchange, localMemory } from '../support/local-memory.js'
import { outsideData } from '../support/outside-data.js'
import { seeded } from '../support/random.js'

const schema = defineSchema({ '*': fact(z.string()) })
const EARLIEST = Date.UTC(1000, 0)

/** Wikidata writes an unknown month or day as 00. */
const dateAfter = (tag, answer) => {
  const day = new RegExp(`\\|${tag}: *\\+?(\\d{4}-\\d\\d-\\d\\d)`).exec(answer)?.[1]
  return day && Date.parse(day.replaceAll('-00', '-01'))
}

function* holdersIn(node, path = []) {
  for (const answer of node.answers ?? []) {
    yield {
      post: path.join('/'),
      name: answer.split('|')[0].trim(),
      from: dateAfter('S', answer),
      to: dateAfter('E', answer),
    }
  }
  if (!node.answers) for (const [name, child] of Object.entries(node)) yield* holdersIn(child, [...path, name])
}

/** Deals the holders over three replicas, and compares each post with a plain scan at and around every date. */
function check(all, seed) {
  const random = seeded(seed)
  // Where terms overlap, the one that began last holds; the place in the list breaks a tie.
  const holders = all
    .map((holder, index) => ({ ...holder, saidAt: (holder.from ?? EARLIEST) + index }))
    .filter(({ from = -Infinity, to = Infinity }) => from < to)
  const replicas = [0, 1, 2].map(() => localMemory(schema, { now: () => Date.UTC(2100, 0) }))
  for (const { post, name, from, to, saidAt } of random.shuffle(holders)) {
    random.pick(replicas).set(post, name, { validFrom: from, validTo: to, saidAt })
    if (random.chance(0.02)) random.pick(replicas).merge(random.pick(replicas).changes())
  }
  exchange(...replicas)
  let compared = 0
  for (const post of new Set(holders.map((holder) => holder.post))) {
    const terms = holders.filter((holder) => holder.post === post).sort((a, b) => b.saidAt - a.saidAt)
    for (const asOf of terms.flatMap(({ from = 0, to = 0 }) => [from - 1, from, from + 1, to - 1, to, to + 1])) {
      const expected = terms.find(({ from = -Infinity, to = Infinity }) => from <= asOf && asOf < to)?.name
      expect(
        replicas.map((replica) => replica.pin({ asOf }).get(post)),
        `${post} at ${asOf}`,
      ).toEqual(Array(3).fill(expected))
      compared++
    }
  }
  return { holders: holders.length, compared }
}

test.each([1, 2, 3])('generated terms of office read right at every date (seed %i)', (seed) => {
  const random = seeded(seed)
  const year = (first) => (random.chance(0.1) ? undefined : Date.UTC(first + random.int(40), 0))
  const holders = Array.from({ length: 200 }, (_, index) => ({
    post: `post ${index % 12}`,
    name: `holder ${index}`,
    from: year(1950),
    to: year(1965),
  }))
  expect(check(holders, seed).holders).toBeGreaterThan(100)
})

const path = outsideData('valid-time/dyknow.json')

test.skipIf(!path).each([1, 2])('DyKnow reads right at every date (seed %i)', (seed) => {
  const holders = [...holdersIn(JSON.parse(readFileSync(path, 'utf8')))]
  const result = check(holders, seed)
  console.info(`DyKnow: ${result.holders} of ${holders.length} terms have a window; ${result.compared} dates compared`)
  expect(result.holders).toBeGreaterThan(0.9 * holders.length)
})
