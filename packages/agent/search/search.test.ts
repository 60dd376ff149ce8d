import { inspect } from 'node:util'
import { counter, defineSchema, fact, list, set, text } from 'factweave'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { createMemory, erase, Replica, replicaOf } from '../../core/index.js'
import { note } from '../notes/note.js'
import { prune } from '../retention/prune.js'
import { indexOf } from './memory-index.js'
import { search, warmSearch } from './search.js'

const schema = defineSchema({
  '*': fact(z.json()),
  city: fact(z.string(), { description: 'Where the user lives' }),
  todos: set(z.string()),
  log: list(z.string()),
  steps: counter(),
  doc: text(),
})
const keys = (...args) => search(...args).map(({ key }) => key)
const texts = (...args) => search(...args).map(({ text }) => text)

describe('what is found', () => {
  test('a fact, by its value, key, fields or description', () => {
    const memory = localMemory(schema, { now: () => 5 })
    memory.set('city', 'Lisbon')
    memory.set('pet.favoriteToy', { kind: 'ball', notes: ['first\nsqueaky'] })
    memory.increment('steps', 40)
    expect(search(memory, 'lisbon')).toEqual([
      {
        kind: 'fact',
        key: 'city',
        id: memory.explain('city').winner.id,
        text: 'Lisbon',
        value: 'Lisbon',
        source: 'stated',
        saidAt: 5,
        score: expect.any(Number),
      },
    ])
    expect(keys(memory, 'where do I live?')).toEqual(['city'])
    for (const query of ['toys', 'favoritetoy', 'squeaky', 'kind'])
      expect(keys(memory, query)).toEqual(['pet.favoriteToy'])
    memory.increment('steps', 2)
    expect(texts(memory, 'step')).toEqual(['42'])
  })

  test('each member, entry, passage and note by itself', () => {
    const memory = localMemory(schema)
    for (const todo of ['buy milk', 'call Ana']) memory.add('todos', todo)
    for (const entry of ['spilt milk', 'slept']) memory.append('log', entry)
    memory.set('doc', 'Trains leave hourly.\n\nOat milk is stocked.')
    const { noteId } = note(memory, 'No milk for me')
    const found = search(memory, 'milk').map(({ kind, key, text }) => [kind, key, text])
    expect(found.sort()).toEqual([
      ['document', 'doc', 'Oat milk is stocked.'],
      ['fact', 'log', 'spilt milk'],
      ['fact', 'todos', 'buy milk'],
      ['note', noteId, 'No milk for me'],
    ])
    expect(keys(memory, 'milk', { kinds: ['note'] })).toEqual([noteId])
    expect(keys(memory, 'milk', { prefix: 'to', limit: 1 })).toEqual(['todos'])
    expect(keys(memory, 'milk', { filter: ({ text }) => text.startsWith('spilt'), limit: 1 })).toEqual(['log'])
  })

  test.each([
    ['我喜欢喝绿茶', '绿茶'],
    ['我的猫叫小白', '猫'],
    ['東京でラーメンを食べました', 'ラーメンが好きですか'],
    ['서울에서 살아요', '서울'],
    ['ฉันชอบกินข้าวผัด', 'ข้าวผัด'],
    ['Café in São Paulo', 'cafe sao'],
    ['Zurich', 'Zürich'],
    ['Живёт в Москве', 'живет'],
    ['The Who', 'who'],
    ['loves 🍕', '🍕'],
    ['constructor __proto__', 'constructor'],
  ])('%s, by %s', (value, query) => {
    const memory = localMemory(schema)
    memory.set('wanted', value)
    memory.set('one', '他在北京工作')
    memory.set('two', 'わたしは学生 in Kyoto')
    expect(keys(memory, query)).toEqual(['wanted'])
  })

  test('a scope sees its own keys only', () => {
    const memory = localMemory(schema)
    const scoped = createMemory(replicaOf(memory).scoped('private', schema))
    memory.set('outer', 'plum')
    scoped.set('inner', 'plum')
    note(memory, 'plum')
    expect(keys(scoped, 'plum')).toEqual(['inner'])
    expect(keys(memory, 'plum', { kinds: ['fact'] })).toEqual(['outer'])
  })
})

describe('ranking', () => {
  test('more of the query and rarer words come first, and a limit cuts the same order', () => {
    const memory = localMemory(schema)
    for (let index = 0; index < 50; index++) memory.set(`k${index}`, 'green tea')
    memory.set('rare', 'jasmine rice')
    memory.set('both', 'jasmine tea')
    const all = keys(memory, 'jasmine tea', { limit: Number.POSITIVE_INFINITY })
    expect(all.slice(0, 3)).toEqual(['both', 'rare', 'k0'])
    expect(keys(memory, 'jasmine tea')).toEqual(all.slice(0, 10))
  })

  test('a question leads to its reply, but not to other neighbours or to the next day', () => {
    const memory = localMemory(schema)
    for (const said of ['Hello.', 'Which instrument do you play?', 'Cello.', 'Nice.', 'Any hobby?'])
      note(memory, said, { saidAt: 0 })
    note(memory, 'Good morning.', { saidAt: 86_400_000 })
    expect(texts(memory, 'instrument')).toEqual(['Which instrument do you play?', 'Cello.'])
    expect(texts(memory, 'hobby')).toEqual(['Any hobby?'])
  })

  test('a speaker or a date in the query lifts what fits it', () => {
    const memory = localMemory(schema)
    memory.set('a', 'Ana: Rui cooked', { saidAt: '2024-03-05' })
    memory.set('b', 'Rui: Ana cooked', { saidAt: '2024-06-09' })
    expect(keys(memory, 'what did Rui cook')).toEqual(['b', 'a'])
    for (const date of ['in June', '8 June, 2024', 'June 8th', '2024-06-09'])
      expect(keys(memory, `cooked ${date}`)).toEqual(['b', 'a'])
    expect(keys(memory, 'cooked in June 2023')).toEqual(['a', 'b'])
  })
})

describe('keeping up', () => {
  test('what is replaced, retracted, removed or expired is no longer found', () => {
    let now = 0
    const memory = localMemory(schema, { now: () => now })
    memory.set('city', 'old Lisbon')
    memory.set('job', 'old baker')
    memory.add('todos', 'old milk')
    memory.set('visa', 'old permit', { validTo: 10 })
    memory.set('lease', 'new flat', { validFrom: 10 })
    expect(keys(memory, 'old new').sort()).toEqual(['city', 'job', 'todos', 'visa'])
    memory.set('city', 'new Porto')
    memory.retract('job')
    memory.remove('todos', 'old milk')
    now = 10
    expect(keys(memory, 'old new').sort()).toEqual(['city', 'lease'])
  })

  test('erasure empties the index at once, on a device that was offline too', () => {
    const [phone, laptop] = [localMemory(schema), localMemory(schema)]
    laptop.set('secret', 'zanzibar')
    expect(keys(laptop, 'zanzibar')).toEqual(['secret'])
    phone.erase('secret')
    exchange(phone, laptop)
    expect(indexOf(replicaOf(laptop)).terms.postings.size).toBe(0)
    expect(keys(laptop, 'zanzibar')).toEqual([])
    laptop.set('secret', 'zanzibar')
    expect(keys(laptop, 'zanzibar')).toEqual(['secret'])
  })

  test('handles on one ledger share an index, and each reads it by its own clock', () => {
    const early = localMemory(schema, { now: () => 0 })
    const late = createMemory(new Replica({ ...replicaOf(early).options, now: () => 20 }))
    early.set('visa', 'permit', { validTo: 10 })
    expect([early, late, early].map((memory) => keys(memory, 'permit'))).toEqual([['visa'], [], ['visa']])
    expect(indexOf(replicaOf(late))).toBe(indexOf(replicaOf(early)))
  })

  test('a subscriber finds the write that woke it', () => {
    const memory = localMemory(schema)
    const seen = []
    memory.subscribe(() => seen.push(keys(memory, 'lisbon')))
    memory.set('city', 'Lisbon')
    memory.erase('city')
    expect(seen).toEqual([['city'], []])
  })

  test('warming lets other work run, and takes in what that writes', async () => {
    const memory = localMemory(schema)
    memory.commit((tx) => {
      for (let index = 0; index < 2500; index++) tx.set(`k${index}`, 'x')
    })
    const { entries } = indexOf(replicaOf(memory)).terms
    const warming = warmSearch(memory)
    expect(entries.size).toBeLessThan(2500)
    memory.set('late', 'x')
    await warming
    expect(entries.size).toBe(2501)
  })

  test.each([1, 2, 3, 4, 5, 6])('replicas give the same hits and scores, however they got there (seed %i)', (seed) => {
    const random = seeded(seed)
    const words = ['tea', 'rice', 'cello', 'Lisbon', 'runs', '東京', 'the', 'why?', 'dog.']
    const phrase = () =>
      random.pick(['', 'Ana: ']) + Array.from({ length: 1 + random.int(7) }, () => random.pick(words)).join(' ')
    const memories = [0, 1, 2].map(() => localMemory(schema, { random, now: () => 100 }))
    for (let step = 0; step < 200; step++) {
      const memory = random.pick(memories)
      const options = { saidAt: random.int(20) }
      const key = `k${random.int(12)}`
      random.pick([
        () => memory.set(key, phrase(), options),
        () => memory.set('doc', `${phrase()}\n\n${phrase()}`),
        () => memory.add('todos', phrase(), options),
        () => memory.append('log', phrase(), options),
        () => note(memory, phrase(), { ...options, idempotencyKey: `n${random.int(15)}` }),
        () => memory[random.pick(['retract', 'erase'])](random.pick([key, key, 'todos', 'log'])),
        () => memory.merge(random.pick(memories).changes()),
      ])()
      search(memory, 'tea')
    }
    const fresh = localMemory(schema, { now: () => 100 })
    exchange(...memories, fresh)
    for (const query of [...words, 'Ana runs to tea in 東京']) {
      const expected = search(fresh, query, { limit: 100 })
      expect(expected.length).toBeGreaterThan(0)
      for (const memory of memories) expect(search(memory, query, { limit: 100 })).toEqual(expected)
    }
  })

  test.each([1, 2, 3, 4, 5, 6])(
    'an index that follows a set agrees with a new one at each step (seed %i)',
    async (seed) => {
      const random = seeded(seed)
      let now = 100
      const open = () => localMemory(schema, { random, now: () => now })
      const [memory, other] = [open(), open()]
      const said = ['first', 'second'].map((word) => note(memory, `tea ${word}`).noteId)
      const member = () => `Some more tea, and tea for w${random.int(12)}x.`
      for (let step = 0; step < 150; step++) {
        now += random.int(3)
        const writer = random.pick([memory, memory, other])
        const options = {
          source: random.pick(['stated', 'inferred']),
          evidence: { messages: [random.pick(said)] },
          idempotencyKey: random.chance(0.1) ? `once${random.int(3)}` : undefined,
          validTo: random.chance(0.1) ? now + 10 : undefined,
        }
        const add = () => writer.add('todos', member(), options)
        const rare = [
          () => erase(writer, { key: 'todos', member: member() }),
          () => prune(writer, { claimsBefore: now }),
          () => writer.retract('todos'),
        ]
        const usual = [add, add, add, () => writer.remove('todos', member(), options), () => exchange(memory, other)]
        await random.pick(random.chance(0.1) ? rare : usual)()
        if (random.chance(0.3)) continue
        const fresh = open()
        fresh.merge(memory.changes())
        expect(search(memory, 'tea w1x', { limit: 100 })).toEqual(search(fresh, 'tea w1x', { limit: 100 }))
        const [ours, theirs] = [memory, fresh].map((one) => [...indexOf(replicaOf(one)).terms.postings.keys()].sort())
        expect(ours).toEqual(theirs)
      }
    },
  )

  test('no posting holds an erased member, though others have its words', () => {
    const memory = localMemory(schema)
    for (const place of ['Faro', 'Porto', 'Braga', 'Zanzibar']) memory.add('todos', `fly to ${place}`)
    expect(keys(memory, 'fly')).toHaveLength(4)
    erase(memory, { key: 'todos', member: 'fly to Zanzibar' })
    expect(inspect(indexOf(replicaOf(memory)).terms, { depth: null })).not.toMatch(/zanzibar/i)
  })
})

test('an empty query finds nothing, and bad input names its cause', () => {
  const memory = localMemory(schema)
  memory.set('city', 'Lisbon')
  for (const query of ['', ' ', '?!', '\ud83d']) expect(search(memory, query)).toEqual([])
  expect(search(memory, 'lisbon', { limit: 0 })).toEqual([])
  expect(() => search(memory, undefined)).toThrow(withCode('invalid_argument', /query/))
  expect(() => search(memory, 'x'.repeat(100_001))).toThrow(withCode('limit_exceeded', /100000/))
  for (const options of [{ limit: -1 }, { limit: 1.5 }, { kinds: ['facts'] }, { prefix: 1 }, { filter: 'x' }, 5])
    expect(() => search(memory, 'x', options)).toThrow(withCode('invalid_argument'))
  expect(() => search({}, 'x')).toThrow(withCode('invalid_argument', /memory/))
})
