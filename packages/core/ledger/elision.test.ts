import fc from 'fast-check'
import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { rangesOf } from '../format/commits.js'
import { elide, mayElide, tombstonesAt } from '../format/elision.js'
import { encodeUpdate } from '../format/update-encoder.js'
import { Ledger } from './ledger.js'
import { Writer } from './writer.js'

function newLedger(mayElide = false) {
  const ledger = new Ledger((error) => expect.unreachable(error.message))
  ledger.mayElide = mayElide
  return ledger
}

const some = (list, mask) => list.filter((_, index) => mask[index % mask.length])
const mask = fc.array(fc.boolean(), { minLength: 1, maxLength: 7 })
const step = fc.oneof(
  fc.record({
    act: fc.constant('write'),
    writer: fc.nat(2),
    types: fc.array(fc.constantFrom('message', 'piece', 'note'), { minLength: 1, maxLength: 4 }),
  }),
  fc.record({ act: fc.constantFrom('prune', 'catch up', 'load', 'unload', 'reopen', 'compact'), mask }),
)

/** Each clock as its record's text, "dead" or "elided". */
const clocksOf = (ledger) =>
  [...ledger.vector()]
    .sort((a, b) => a[0] - b[0])
    .flatMap(([writer, end]) => ledger.pieces([writer, 0, end]))
    .flatMap(({ size, records, elided }) => records[0]?.body ?? Array(size).fill(elided ? 'elided' : 'dead'))

test('a partial ledger agrees with a whole one on each clock, or has it as elided', () => {
  fc.assert(
    fc.property(fc.array(step, { minLength: 10, maxLength: 40 }), (steps) => {
      let seed = 0
      const writers = [0, 1, 2].map(() => new Writer({}, () => (++seed * 0.618) % 1))
      const whole = newLedger()
      let disk = []
      const open = () => {
        const ledger = newLedger(true)
        ledger.merge(disk)
        ledger.subscribe(({ commits, loaded }) => disk.push(encodeUpdate([...commits, ...loaded])))
        return ledger
      }
      let partial = open()
      const catchUp = () => partial.merge([encodeUpdate(whole.since(partial.vector()).map((one) => elide(one)))])
      for (const { act, writer, types, mask } of steps) {
        const history = whole.allRecords().filter(mayElide)
        const write = (by, fields) => whole.add(writers[by].write(whole, 1, fields))
        if (act === 'write')
          write(
            writer,
            types.map((t) => ({ t, topic: 'a', v: ++seed })),
          )
        else if (act === 'prune') write(0, [{ t: 'prune', v: { ranges: rangesOf(some(history, mask)) } }])
        else if (act === 'catch up') catchUp()
        else if (act === 'load') {
          const ranges = partial.elidedIn(rangesOf(some(history, mask)))
          partial.merge([encodeUpdate(ranges.flatMap((range) => whole.pieces(range)))])
          expect(partial.elidedIn(ranges)).toEqual([])
        } else if (act === 'reopen') {
          const before = clocksOf(partial)
          partial = open()
          expect(clocksOf(partial)).toEqual(before)
        } else {
          if (act === 'unload') partial.unload(some(partial.allRecords(), mask))
          disk = [partial.encodeAll()]
        }
      }
      catchUp()
      const [ours, theirs] = [clocksOf(partial), clocksOf(whole)]
      expect(ours.map((one, index) => (one === 'elided' && theirs[index] !== 'dead' ? theirs[index] : one))).toEqual(
        theirs,
      )
      expect([partial.tombstones, partial.elided]).toEqual([
        whole.tombstones,
        ours.filter((one) => one === 'elided').length,
      ])
      expect(partial.records('message', 'a').map(({ id }) => partial.get(id)?.type)).not.toContain(undefined)

      // Whoever knows nothing of elision waits for what is elided, and can still take it.
      const other = newLedger()
      other.merge([partial.encodeAll()])
      other.merge([whole.encodeAll()])
      expect(clocksOf(other)).toEqual(theirs)
      const plain = new Y.Doc()
      for (const ledger of [partial, whole]) Y.applyUpdate(plain, encodeUpdate(ledger.since()))
      expect(plain.getMap('r').size).toBe(whole.allRecords().length)
    }),
    { seed: 14, numRuns: 300 },
  )
})

test('a tombstone takes the place of an elided clock, and the server can give the clock back', () => {
  const [whole, partial] = [newLedger(), newLedger(true)]
  const [, commit] = new Writer({}, () => 0.5)
    .write(whole, 1, [{ t: 'message' }])
    .map((one) => whole.add([one]).commits[0])
  const elided = encodeUpdate(whole.since().map((one) => elide(one)))
  partial.merge([elided])
  partial.merge([encodeUpdate([tombstonesAt([commit.writer, 1, 1])])])
  partial.revive(elided)
  expect([partial.elided, partial.tombstones]).toEqual([0, 1])
  partial.revive(elided, undefined, true)
  expect([partial.elided, partial.tombstones]).toEqual([1, 0])
})
