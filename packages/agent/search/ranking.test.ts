import { defineSchema, fact } from 'factweave'
import { openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory } from '../../../test/support/local-memory.js'
import { replicaOf } from '../../core/index.js'
import { indexOf } from './memory-index.js'
import { search } from './search.js'

const schema = defineSchema({ '*': fact(z.string()) })
const texts = (...args) => search(...args).map(({ text }) => text)

function holding(...values) {
  const memory = localMemory(schema)
  for (const [at, value] of values.entries()) memory.set(`k${at}`, value)
  return memory
}

describe('other languages', () => {
  test.each([
    ['يحب القهوة', 'قهوة'],
    ['Живёт в Москве', 'москва'],
    ['אני עובדת בבנק', 'בנק'],
    ['Ich gehe mit den Hunden spazieren', 'Hund'],
    ['Trabajaba en un hospital', 'trabajo'],
    ['Je monte des chevaux', 'cheval'],
    ['Ho due gatti', 'gatto'],
    ['Tarih kitaplarını çok seviyorum', 'kitap'],
    ['Asun talossa ja olen onnellinen', 'talo'],
    ['Piję kawę bez cukru', 'kawa'],
    ['Ana trabaja en el hospital', 'Where is Ana?'],
  ])('%s, by %s', (value, query) => {
    expect(texts(holding(value, 'Something else', 'Es otra cosa que no importa'), query)).toEqual([value])
  })

  test('English is not stemmed by their rules', () => {
    expect(texts(holding('She has a car', 'Tengo dos perros'), 'care')).toEqual([])
  })

  test('the word itself comes before another form of it', () => {
    expect(texts(holding('Ho due gatti', 'Ho un gatto'), 'gatto')).toEqual(['Ho un gatto', 'Ho due gatti'])
  })

  test('their stop words do not count, unless they may be a name or are all there is', () => {
    const memory = holding('Der Hund ist alt', 'Die Katze ist jung')
    expect(texts(memory, 'Wo ist der Hund?')).toEqual(['Der Hund ist alt'])
    expect(texts(memory, 'Die Hard')).toEqual(['Die Katze ist jung'])
    expect(texts(memory, 'wo ist der')).toHaveLength(2)
  })

  test('an erasure leaves no stem of any language', () => {
    const memory = holding('Trabajaba en un hospital')
    expect(texts(memory, 'trabajo')).toHaveLength(1)
    memory.erase('k0')
    const { postings, variantCount } = indexOf(replicaOf(memory)).terms
    expect([postings.size, variantCount]).toEqual([0, 0])
  })
})

test('C++ is not C#', () => {
  const memory = holding('C#', 'Has written C++17 for years', 'Takes vitamin C', 'Écrit du C++')
  expect(texts(memory, 'C++').sort()).toEqual(['Has written C++17 for years', 'Écrit du C++'])
  expect(texts(memory, 'c#')).toEqual(['C#'])
})

describe('long replies', () => {
  function chats() {
    const memory = localMemory(schema)
    const advice = Array.from({ length: 60 }, (_, at) => `tip${at}${at % 10 ? '' : ' bike repair'}`).join(' ')
    openThread(memory, 'a').append({ role: 'user', content: 'Paid forty euros to have the bike repaired on Monday' })
    openThread(memory, 'b').append({ role: 'assistant', content: advice })
    return (query) => search(memory, query).map(({ role }) => role)
  }

  test.each(['bike repair', 'What did my bike repair cost?', 'Can you suggest a bike repair?'])(
    'come after what the user said, for "%s"',
    (query) => expect(chats()(query)).toEqual(['user', 'assistant']),
  )

  test.each(['What did you tell me about bike repair?', 'The bike repair that you recommended'])(
    'come first for "%s"',
    (query) => expect(chats()(query)).toEqual(['assistant', 'user']),
  )
})

test('a temporary thread is not indexed, here or on another device', () => {
  const [memory, other] = [localMemory(schema), localMemory(schema)]
  openThread(memory, 'a#temporary').append({ role: 'user', content: 'A surprise party' })
  openThread(memory, 'a').append({ role: 'user', content: 'A dinner party' })
  exchange(memory, other)
  for (const each of [memory, other]) {
    expect(texts(each, 'surprise party')).toEqual(['A dinner party'])
    expect(indexOf(replicaOf(each)).terms.entries.size).toBe(1)
  }
})
