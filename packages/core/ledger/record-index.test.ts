import fc from 'fast-check'
import { expect, it } from 'vitest'
import { StoredRecord } from '../format/record.js'
import { RecordIndex } from './record-index.js'

const at = (arrival) => Object.assign(new StoredRecord(1, arrival, { f: 1, t: 'message', topic: 'chat' }), { arrival })

it('property: records that come late, in any batches, take their places in a new list', () => {
  const order = fc.uniqueArray(fc.nat(200), { minLength: 1, maxLength: 60 })
  const check = (arrivals, size) => {
    const index = new RecordIndex()
    const list = () => index.groups('types', 'message')?.get('chat')
    for (let from = 0; from < arrivals.length; from += size) {
      const [before, batch] = [list(), arrivals.slice(from, from + size).map(at)]
      for (const record of batch) index.add(record)
      index.reorder(batch)
      expect(list()).not.toBe(before)
      expect(list().map(({ arrival }) => arrival)).toEqual(arrivals.slice(0, from + size).sort((a, b) => a - b))
    }
  }
  fc.assert(fc.property(order, fc.integer({ min: 1, max: 9 }), check), { seed: 1 })
})
