import { defineSchema } from 'factweave'
import { search } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { localMemory } from '../../../test/support/local-memory.js'
import { inFirstPerson } from './first-person.js'

test.each([
  ["Where is Ana's dog?", ['ana'], 'Where is my dog?'],
  ['What did Mira Chen’s son tell Bo on 3 June, 2023?', ['mira', 'chen'], 'What did my son tell Bo?'],
  ['Did Ana meet June in 2023-05?', ['ana'], 'Did I meet June?'],
  ['What happened to Ana in May 2023?', [], 'What happened to Ana in May 2023?'],
])('%s, in the first person of %j', (query, speakers, expected) => {
  expect(inFirstPerson(query, speakers)).toBe(expected)
})

/** The best of some texts that are said apart, and are all as close to the query. */
async function bestOf(query: string, ...texts: string[]) {
  const memory = localMemory(defineSchema({}))
  for (const content of texts) openThread(memory, content).append({ role: 'user', content }, { saidAt: 0 })
  return (await search(memory, query, { embed: (given) => given.map(() => [1]) }))[0].text
}

test.each([
  ['What does Ana think of Bo?', 'Ana: very nice', 'Bo: very nice'],
  ['Trips?', 'We saw Porto', 'We saw ports'],
  ['When was the trip?', 'We went yesterday', 'We went with Ana to Porto'],
  ['Trips?', 'We saw ports.', 'We saw ports?'],
])('for "%s", "%s" comes before "%s"', async (query, better, worse) => {
  expect([await bestOf(query, better, worse), await bestOf(query, worse, better)]).toEqual([better, better])
})

test('a turn gains from the meaning of the question that it answers, whatever the range of the cosines', async () => {
  const memory = localMemory(defineSchema({}))
  for (const [thread, asked] of [
    ['a', 'Any puppy?'],
    ['b', 'Any job?'],
  ])
    for (const content of [asked, 'Two of them']) openThread(memory, thread).append({ role: 'user', content })
  for (const shared of [0.2, 5]) {
    const embed = (texts) => texts.map((text) => [shared, Number(/pet|puppy/.test(text))])
    const hits = await search(memory, 'pet', { embed, limit: 2 })
    expect(hits.map(({ thread }) => thread)).toEqual(['a', 'a'])
  }
})
