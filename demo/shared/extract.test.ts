import { expect, test } from 'vitest'
import { exchange, localMemory } from '../../test/support/local-memory.js'
import { extract, write } from './extract.js'
import { reply } from './reply.js'
import { schema } from './schema.js'

function after(...messages) {
  const memory = localMemory(schema)
  for (const text of messages) memory.commit((tx) => write(tx, extract(text)))
  return memory
}

test.each([
  [['I’ve moved to São Paulo!'], { city: 'São Paulo' }],
  [['my name is Sam and I am a Vegan'], { name: 'Sam', diet: 'vegan' }],
  [['I love jazz, tea and hiking', "I don't like tea"], { likes: ['hiking', 'jazz'] }],
  [["I'm allergic to kiwi", 'I am not allergic to kiwi'], {}],
  [['I walked 4,000 steps. I walked 15 steps.'], { steps: 4015 }],
  [['My dog is called Rex', 'I live in Oslo', 'Forget my dog'], { city: 'Oslo' }],
  [['Add rice to my list', 'Forget my list'], {}],
  [["I'm allergic to kiwi", 'Forget my allergy'], {}],
  [["I'm vegan and allergic to soy"], { allergies: ['soy'], diet: 'vegan' }],
  [['I live in St. Louis. Call me   Dr. Who'], { city: 'St. Louis', name: 'Dr. Who' }],
  [['I live in Lisbon and work in Porto'], { city: 'Lisbon' }],
  [['I live in Trinidad and Tobago, and you?'], { city: 'Trinidad and Tobago' }],
  [['My name is Sam, what is yours?'], { name: 'Sam' }],
  [['Do you think I live in Oslo?', '', '...', `I live in ${'x'.repeat(300)}`], {}],
])('%j', (messages, facts) => {
  expect(Object.fromEntries(after(...messages).entries())).toEqual(facts)
})

test('the assistant answers from memory, and says when it cannot', () => {
  const memory = after('My dog is Rex', "I'm vegan and I'm allergic to soy")
  expect(reply('Who is my dog?', [], memory)).toBe('Your dog is Rex.')
  expect(reply('What should I cook?', [], memory)).toMatch(/vegan.*soy/)
  expect(reply('Where do I live?', [], memory)).toMatch(/haven't told me/)
  expect(reply('What’s the weather in Oslo?', [], memory)).toMatch(/server agent/)
  expect(reply('Write a sonnet', [], memory)).toMatch(/only follow a few rules/)
})

test('the assistant owns up to a conflict', () => {
  const [phone, browser] = [after('Dinner is at 7'), after('Dinner is at 8')]
  exchange(phone, browser)
  expect(reply('When is dinner?', [], phone)).toMatch(/two answers/)
})
