import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { nextBaseline } from '../../server/admission/baselines.js'
import { encodeUpdate } from '../format/update-encoder.js'
import { formatVersion, parseVersion } from '../format/version.js'
import { Ledger } from './ledger.js'
import { Writer } from './writer.js'

const newLedger = () => new Ledger((error) => expect.unreachable(error.message))
const spell = (abridged) => formatVersion({ ...abridged, asOf: 1, knownAt: undefined, tombstones: 0 })

// Several replicas write baselines and swap parts of what they hold, so the chain forks and has holes, as after restores.
test('an abridged vector means the same on every replica that can read it, whatever the order of arrival', () => {
  let read = 0
  for (let seed = 0; seed < 20; seed++) {
    const random = seeded(seed)
    const replicas = [0, 1, 2].map(() => ({ ledger: newLedger(), writers: [] }))
    const named = []
    for (let step = 0; step < 120; step++) {
      const [{ ledger, writers }, other] = random.shuffle(replicas)
      if (!writers.length || random.chance(0.3)) writers.push(new Writer({}, random))
      const write = (fields) => ledger.add(random.pick(writers).write(ledger, 1, [fields]))
      const roll = random()
      if (roll < 0.35) write({ t: 'note', v: step })
      else if (roll < 0.5) write(nextBaseline(ledger))
      else if (roll < 0.7) ledger.merge([encodeUpdate(other.ledger.since().filter(() => random.chance(0.95)))])
      else {
        const size = random.chance(0.5) ? ledger.size : random.int(ledger.size + 1)
        const vector = ledger.vectorAt(size)
        named.push({ vector, whole: new Map(vector), text: spell(ledger.abridge(vector)) })
      }
      const { vector, whole, text } = random.pick(named) ?? {}
      if (!text) continue
      expect(new Map(vector)).toEqual(whole)
      const expanded = ledger.expand(parseVersion(text))
      expect(!!expanded && ledger.holds(expanded)).toBe(ledger.holds(whole))
      if (!expanded) continue
      read += Number(text.startsWith('v2'))
      expect(new Map(expanded)).toEqual(whole)
      expect(ledger.since(expanded)).toEqual(ledger.since(whole))
      expect(ledger.sizeWithin(expanded)).toBe(ledger.sizeWithin(whole))
    }
  }
  expect(read).toBeGreaterThan(200)
})

test('a version of format 2 must end with a baseline, and one of format 1 must not', () => {
  expect(parseVersion('v2~~1~~0~a.2~b.1')).toMatchObject({ baseline: 'b.1', vector: new Map([[10, 2]]) })
  for (const text of ['v2~~1~~0~a.2', 'v2~~1~~0~a.2~', 'v2~~1~~0~a.2~b', 'v1~~1~~0~a.2~b.1'])
    expect(() => parseVersion(text)).toThrow('is not a version')
})
