import { readFileSync } from 'node:fs'
import {
  audit,
  counter,
  defineSchema,
  diff,
  erase,
  fact,
  history,
  list,
  max,
  revert,
  set,
  text,
  unreadable,
} from 'factweave'
import { prune, rules } from 'factweave/agent'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { v1, v2, v3 } from './apps.js'

function apps(...schemas) {
  let time = 1_000_000
  const all = (schemas.length ? schemas : [v1, v2, v3]).map((schema) =>
    localMemory(schema, { now: () => (time += 10) }),
  )
  return Object.assign(all, { sync: () => exchange(...all) })
}
const bytesOf = (memory) => Buffer.from(memory.changes()).toString()

describe('a renamed key', () => {
  test('has one history and one provenance under either name', () => {
    const all = apps()
    const [old, next] = all
    old.set('city', 'Lisbon', { evidence: { quote: 'in Lisbon' }, step: 3 })
    all.sync()
    const before = next.pin()
    expect(next.explain('home').winner).toEqual({ ...old.explain('city').winner, key: 'home' })
    expect(next.set('home', 'Oslo', { source: 'inferred' }).outranked).toEqual(['home'])
    next.set('home', 'Porto')
    all.sync()
    expect(old.entries()).toEqual([['city', 'Porto']])
    expect(next.entries()).toEqual([['home', 'Porto']])
    expect(history(next, 'home').map(({ key, value }) => `${key} ${value}`)).toEqual([
      'home Lisbon',
      'home Oslo',
      'home Porto',
    ])
    expect(audit(next).entries.flatMap(({ claims }) => claims.map(({ key }) => key))).toEqual(['home', 'home', 'home'])
    expect(diff(before, next)).toEqual([{ key: 'home', before: 'Lisbon', after: 'Porto' }])
    revert(next, { key: 'home' })
    all.sync()
    expect(old.get('city')).toBe('Lisbon')
  })

  test('wakes subscribers, and makes a read stale, under its new name', () => {
    const all = apps()
    const [old, next] = all
    const [view, heard] = [next.pin(), []]
    next.subscribe(({ keys }) => heard.push(...keys))
    old.set('pref.tea', 'like')
    all.sync()
    expect(heard).toEqual(['like.tea'])
    expect(() => next.set('like.tea', 'dislike', { basedOn: view, ifUnchanged: true })).toThrow(withCode('stale_read'))
  })

  test('takes in what was stored under the new name by a version with no `was`', () => {
    const all = apps(v1, v2, defineSchema({ home: fact(z.string()), age: fact(z.number()) }))
    const [old, next, hasty] = all
    old.set('city', 'Lisbon')
    hasty.commit((tx) => [tx.set('home', 'Ghent'), tx.set('age', 31)])
    all.sync()
    expect(Object.fromEntries(next.entries())).toEqual({ home: 'Ghent', age: 31 })
    next.erase('home')
    expect(bytesOf(next)).not.toMatch(/Lisbon|Ghent/)
  })

  test('cannot be written by its old name, even under a pattern that takes all others', () => {
    const [memory] = apps(defineSchema({ '*': fact(z.string()), home: v2.keys.home }))
    memory.set('home', 'Porto')
    expect(() => memory.set('city', 'Oslo')).toThrow(withCode('unknown_key', /now "home"/))
    expect(memory.get('city')).toBeUndefined()
    expect(memory.entries()).toEqual([['home', 'Porto']])
  })

  test('leaves a key alone that an exact declaration has taken out of the old pattern', () => {
    const [memory] = apps(defineSchema({ 'like.*': v2.keys['like.*'], 'pref.tea': counter() }))
    memory.commit((tx) => [tx.set('like.tea', 'like'), tx.increment('pref.tea', 2), tx.set('like.jam', 'like')])
    expect(Object.fromEntries(memory.entries())).toEqual({ 'like.jam': 'like', 'like.tea': 'like', 'pref.tea': 2 })
  })

  test('may be of any kind', () => {
    const kinds = (name, was) => ({
      [`${name}.text`]: text({ was: was('text') }),
      [`${name}.list`]: list(z.string(), { was: was('list') }),
      [`${name}.max`]: max({ was: was('max') }),
      [`${name}.rules`]: rules({ was: was('rules') }),
    })
    const all = apps(
      defineSchema(kinds('a', () => undefined)),
      defineSchema(kinds('b', (kind) => ({ key: `a.${kind}` }))),
    )
    for (const [index, name] of ['a', 'b'].entries()) {
      all[index].commit((tx) => {
        for (const end of ['', '!']) tx.set(`${name}.text`, `${tx.get(`${name}.text`) ?? ''}${name}${end}\n`)
        tx.append(`${name}.list`, name)
        tx.set(`${name}.max`, 5 - index)
        tx.add(`${name}.rules`, name)
      })
      all.sync()
    }
    for (const memory of all)
      expect(memory.entries().map(([, value]) => value)).toEqual([['a', 'b'], 5, ['a', 'b'], 'a\na!\nb\nb!\n'])
  })

  test.each([0, 1, 2])('is erased under every name by version %i, with what was written offline', (eraser) => {
    const all = apps()
    for (const [index, key] of ['city', 'home', 'place'].entries()) all[index].set(key, `Lisbon ${index}`)
    expect(erase(all[eraser], { key: 'city' }).keys).toEqual([['city', 'home', 'place'][eraser]])
    all.sync()
    for (const memory of all) expect([memory.entries(), bytesOf(memory).includes('Lisbon')]).toEqual([[], false])
  })
})

describe('a changed type', () => {
  test('is converted once, also where both types take the value', () => {
    const all = apps()
    all[0].set('pounds', 2)
    all.sync()
    expect(all[1].get('ounces')).toBe(32)
    all[1].commit((tx) => tx.set('ounces', tx.get('ounces') + 16))
    all.sync()
    expect([all[0].get('pounds'), all[1].get('ounces'), all[2].get('ounces')]).toEqual([3, 48, 48])
  })

  test('keeps what `down` loses', () => {
    const all = apps()
    all[1].increment('cents', 149)
    all[0].increment('dollars', 2)
    all.sync()
    expect([all[0].get('dollars'), all[2].get('cents')]).toEqual([3, 349])
  })

  test('with no `down` is listed by the old version, which shows no outdated value and can still write', () => {
    const all = apps()
    all[0].set('age', '30')
    all.sync()
    all[2].set('age', { years: 31 })
    all.sync()
    expect(all[0].get('age')).toBeUndefined()
    expect(unreadable(all[0])).toMatchObject([{ key: 'age', reason: 'type', claims: [{ source: 'stated' }] }])
    all[0].set('age', '32')
    all.sync()
    expect([all[2].get('age'), unreadable(all[0])]).toEqual([{ years: 32 }, []])
  })

  test('lists a value that `up` cannot convert, which hides earlier guesses but not later ones', () => {
    const all = apps()
    all[1].set('age', 20, { source: 'inferred' })
    all[0].set('age', 'thirty')
    all.sync()
    expect(all[1].get('age')).toBeUndefined()
    expect(all[1].set('age', 30, { source: 'inferred' }).outranked).toEqual([])
    all.sync()
    expect([all[0].get('age'), all[1].get('age')]).toEqual(['thirty', 30])
    expect(unreadable(all[1])).toMatchObject([{ key: 'age', reason: 'type', claims: [{ value: 'thirty' }] }])
    expect(all[1].explain('age').beaten.map(({ reason }) => reason)).toContain('not_understood')
  })

  test('refuses a write whose `down` fails, and stores nothing', () => {
    const [memory] = apps(
      defineSchema({ age: fact(z.number(), { was: { as: fact(z.string()), up: Number, down: (n) => n } }) }),
    )
    expect(() => memory.set('age', 3)).toThrow(withCode('invalid_schema', /`down` of "age"/))
    expect(history(memory, 'age')).toEqual([])
  })

  describe('of members that the versions tell apart differently', () => {
    const rich = defineSchema({
      tags: set(z.object({ name: z.string(), weight: z.number() }), {
        was: { as: set(z.string()), up: (name) => ({ name: name.toLowerCase(), weight: 1 }), down: ({ name }) => name },
      }),
    })

    test('lets each remove what the other added', () => {
      const all = apps(v1, rich)
      all[0].commit((tx) => [tx.add('tags', 'Jam'), tx.add('tags', 'JAM')])
      all[1].add('tags', { name: 'tea', weight: 2 })
      all.sync()
      all[0].remove('tags', 'tea')
      all[1].remove('tags', { name: 'jam', weight: 1 })
      const late = localMemory(rich)
      const since = all[1].pin().version
      late.merge(all[0].changes(since))
      all.sync()
      late.get('tags')
      late.merge(all[1].changes())
      for (const memory of [...all, late]) expect(memory.get('tags')).toEqual([])
    })

    test('erases one and keeps the other', () => {
      const all = apps(v1, rich)
      for (const weight of [222, 333]) all[1].add('tags', { name: 'tea', weight })
      all[0].add('tags', 'tea')
      all.sync()
      for (const weight of [222, 1]) all[1].erase('tags', { member: { name: 'tea', weight } })
      expect(all[1].get('tags')).toEqual([{ name: 'tea', weight: 333 }])
      expect(bytesOf(all[1])).not.toContain('"weight":222')
    })
  })
})

describe('a fact that becomes a set', () => {
  test('gives its winner, and not what that replaced or outranked', () => {
    const all = apps()
    const [old, next] = all
    old.set('pet', 'cat')
    old.set('pet', 'dog, eel', { evidence: { quote: 'a dog' } })
    old.set('pet', 'yak', { source: 'inferred' })
    next.add('pets', 'hen')
    all.sync()
    expect(next.get('pets')).toEqual(['dog', 'eel', 'hen'])
    const { standing, beaten } = next.explain('pets')
    expect(standing.map(({ evidence }) => evidence?.quote)).toEqual(['a dog', 'a dog', undefined])
    expect(beaten.map(({ claim, reason }) => [claim.value, reason])).toEqual([
      [['yak'], 'source'],
      [['cat'], 'replaced'],
    ])
    expect(history(next, 'pets')).toHaveLength(4)
    expect(unreadable(old)).toMatchObject([{ key: 'pet', reason: 'kind', claims: [{ value: 'hen' }] }])

    next.remove('pets', 'dog')
    expect(next.get('pets')).toEqual(['eel', 'hen'])
    old.set('pet', 'dog')
    all.sync()
    expect(next.get('pets')).toEqual(['dog', 'hen'])
    old.retract('pet')
    all.sync()
    expect(next.get('pets')).toEqual(['hen'])
  })

  test('loses one member to an erasure, keeps the others, and gets no older one back', () => {
    const all = apps()
    const [old, next] = all
    old.set('pet', 'cat')
    old.set('pet', 'ferret, eel', { source: 'stated', evidence: { messages: ['m1'], quote: 'my ferret' } })
    all.sync()
    next.erase('pets', { member: 'ferret' })
    all.sync()
    expect([old.get('pet'), next.get('pets')]).toEqual([undefined, ['eel']])
    for (const memory of all) expect(bytesOf(memory)).not.toContain('ferret')
  })

  test('does not get an erased member back from an old phone that was offline, unless it is said again', () => {
    const all = apps()
    const [old, next] = all
    old.set('pet', 'ferret, eel, hen')
    next.erase('pets', { member: 'ferret' })
    all[2].erase('pets', { member: 'hen' })
    next.merge(old.changes())
    expect(next.get('pets')).toEqual(['eel', 'hen'])
    all.sync()
    expect(next.get('pets')).toEqual(['eel'])
    old.set('pet', 'ferret')
    all.sync()
    expect(next.get('pets')).toEqual(['ferret'])
  })

  test('has the same members after a prune', async () => {
    const all = apps()
    for (const pet of ['cat', 'dog, eel']) all[0].set('pet', pet)
    all.sync()
    all[1].remove('pets', 'dog')
    expect((await prune(all[1], { claimsBefore: 2e12 })).records).toEqual({ claim: 1 })
    expect(all[1].get('pets')).toEqual(['eel'])
  })
})

test.each([
  [{ a: fact(z.string(), { was: 'b' }) }, /must be an object/],
  [{ a: fact(z.string(), { was: { from: 'b' } }) }, /takes a `key`/],
  [{ a: fact(z.string(), { was: { as: z.string() } }) }, /a declaration `as`/],
  [{ a: fact(z.string(), { was: { key: 'b' } }), b: counter() }, /belongs to one key/],
  [{ a: fact(z.string(), { was: { key: 'b.*' } }) }, /always a pattern/],
  [{ a: counter({ was: { as: fact(z.number()) } }) }, /cannot turn a fact into a counter/],
  [{ a: set(z.string(), { was: { as: fact(z.string()), down: String } }) }, /takes no `down`/],
  [{ a: text({ was: { as: text(), up: String } }) }, /cannot convert a text/],
])('a `was` that cannot work is refused: %#', (keys, message) => {
  expect(() => defineSchema(keys)).toThrow(withCode('invalid_schema', message))
})

test('the stored form of converted claims stays readable', () => {
  const all = apps()
  for (const memory of all) memory.merge(readFileSync(new URL('golden/converted-1.bin', import.meta.url)))
  expect(all.map((memory) => Object.fromEntries(memory.entries()))).toEqual([
    { city: 'Porto', dollars: 1, pet: 'dog', tags: ['tea'] },
    { home: 'Porto', cents: 149, pets: ['dog', 'hen'], tags: [{ name: 'tea' }] },
    { place: 'Porto', age: { years: 31 }, cents: 149, pets: ['dog', 'hen'], labels: [{ name: 'tea' }] },
  ])
})
