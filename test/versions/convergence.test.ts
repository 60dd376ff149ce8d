// Three versions of an app write offline. Beside them, three devices on one plain schema do the same, and say what to expect.
import { counter, defineSchema, fact, set, unreadable } from 'factweave'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { released, today } from '../compat/builds.js'
import { exchange } from '../support/local-memory.js'
import { firstOn, v2, v3 } from './apps.js'

const plain = defineSchema({
  city: fact(z.string()),
  age: fact(z.number()),
  pet: fact(z.string()),
  pets: set(z.string()),
  tea: fact(z.string()),
  tags: set(z.string()),
  dollars: counter(),
  pounds: fact(z.number()),
})

const same = (value) => value
const times = (factor) => (value) => value * factor
const tag = (name) => ({ name })
/** For each plain key: what each version calls it, and how it writes a value. */
const AS = {
  city: [['city'], ['home'], ['place']],
  age: [['age', String], ['age'], ['age', (years) => ({ years })]],
  tea: [['pref.tea'], ['like.tea'], ['like.tea']],
  tags: [['tags'], ['tags', tag], ['labels', tag]],
  dollars: [['dollars'], ['cents', times(100)], ['cents', times(100)]],
  pounds: [['pounds'], ['ounces', times(16)], ['ounces', times(16)]],
}

const device = fc.integer({ min: 0, max: 2 })
const step = fc.record({
  on: device,
  other: device,
  act: fc.constantFrom('write', 'write', 'write', 'write', 'sync', 'sync', 'remove', 'retract', 'erase', 'eraseMember'),
  key: fc.constantFrom(...Object.keys(AS), 'tags', 'pets', 'pets'),
  pick: fc.nat(2),
  source: fc.constantFrom('stated', 'stated', 'observed', 'inferred'),
})

async function play(first, steps) {
  let time = 1_000_000
  const open = (build, schema) => build.openMemory({ schema, space: 'u1', source: 'stated', now: () => time })
  const apps = await Promise.all([open(first, firstOn(first)), open(today, v2), open(today, v3)])
  const twins = await Promise.all(apps.map(() => open(today, plain)))
  const pets = { removed: new Set(), erased: new Set() }
  /** Values that were on a device when it erased their key. */
  const erased = new Set()
  const ageWriters = new Map()

  function onPets({ on, act, pick, source }) {
    const [app, twin, value] = [apps[on], twins[on], `pet-${time}.`]
    const held = on ? app.get('pets') : []
    const member = held[pick % held.length]
    if (act === 'write' && on) for (const one of [app, twin]) one.add('pets', value, { source })
    else if (act === 'write') for (const one of [app, twin]) one.set('pet', value, { source })
    else if (act === 'retract' && !on) for (const one of [app, twin]) one.retract('pet', { source })
    else if (act === 'remove' && member) {
      app.remove('pets', member)
      pets.removed.add(member)
    } else if (act === 'eraseMember' && member) {
      app.erase('pets', { member })
      pets.erased.add(member)
    } else if (act === 'erase') {
      for (const one of on ? held : [app.get('pet')]) erased.add(one)
      app.erase(on ? 'pets' : 'pet')
      for (const key of ['pet', 'pets']) twin.erase(key)
    }
  }

  for (const one of steps) {
    time += 1000
    const { on, other, act, key, pick, source } = one
    if (act === 'sync') for (const all of [apps, twins]) all[on].merge(all[other].changes())
    else if (key === 'pets') onPets(one)
    else {
      const [name, convert = same] = AS[key][on]
      const value = { city: `city-${time}.`, tea: ['like', 'dislike'][pick % 2], tags: `tag${pick}` }[key] ?? time
      if (key === 'age') ageWriters.set(value, on)
      if (act === 'erase' && key === 'city') erased.add(twins[on].get(key))
      for (const [memory, as, given] of [
        [apps[on], name, convert(value)],
        [twins[on], key, value],
      ]) {
        if (act === 'write') memory[{ tags: 'add', dollars: 'increment' }[key] ?? 'set'](as, given, { source })
        else if (act === 'retract') memory.retract(as, { source })
        else if (act === 'erase') memory.erase(as)
        else if (key === 'tags' && act === 'remove') memory.remove(as, given, { source })
        else if (key === 'tags') memory.erase(as, { member: given })
      }
    }
  }
  exchange(...apps)
  exchange(...twins)
  erased.delete(undefined)
  return { apps, twin: twins[0], pets, erased, ageWriters, open }
}

describe.each([today, released])('with the first version on the $name library', (first) => {
  test('each version reads what its declarations promise, on every device, and nothing erased returns', async () => {
    const holds = async (steps) => {
      const { apps, twin, pets, erased, ageWriters, open } = await play(first, steps)
      for (const [key, versions] of Object.entries(AS)) {
        const value = twin.get(key)
        versions.forEach(([name, convert = same], version) => {
          const read = apps[version].get(name)
          // The third version's ages have no `down`.
          if (key === 'age' && version < 2 && ageWriters.get(value) === 2) {
            expect(read).not.toEqual(convert(value))
            if (version || first === today) expect(unreadable(apps[version]).map(({ key }) => key)).toContain('age')
          } else expect(read, name).toEqual(key === 'tags' ? value.map(convert) : value && convert(value))
        })
      }
      expect(unreadable(apps[2])).toEqual([])
      expect(apps[2].get('pets')).toEqual(apps[1].get('pets'))
      for (const member of [...pets.erased, ...pets.removed]) expect(apps[1].get('pets')).not.toContain(member)
      const added = twin.get('pets').filter((one) => !pets.removed.has(one) && !pets.erased.has(one))
      expect(apps[1].get('pets')).toEqual(expect.arrayContaining(added))
      if (!pets.erased.size) {
        expect(apps[0].get('pet')).toBe(twin.get('pet'))
        const fromFact = [twin.get('pet') ?? []].flat().filter((one) => !pets.removed.has(one))
        expect(apps[1].get('pets')).toEqual([...added, ...fromFact].sort())
      }
      for (const app of apps) {
        const bytes = Buffer.from(app.changes()).toString('latin1')
        for (const value of [...erased, ...pets.erased]) expect(bytes).not.toContain(value)
      }
      // A device that gets everything at once reads the same as one that got it bit by bit.
      for (const [version, schema] of [v2, v3].entries()) {
        const fresh = await open(today, schema)
        fresh.merge(apps[0].changes())
        expect(fresh.entries()).toEqual(apps[version + 1].entries())
      }
    }
    await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 80, size: 'max' }), holds), {
      seed: 17,
      numRuns: 100,
    })
  })
})
