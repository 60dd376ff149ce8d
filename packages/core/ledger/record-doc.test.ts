import fc from 'fast-check'
import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { idOf } from '../format/ids.js'
import { RECORDS_MAP } from '../format/update-codec.js'
import { RecordDoc } from './record-doc.js'

const step = fc.record({ writer: fc.integer({ min: 1, max: 3 }), removes: fc.option(fc.nat(), { freq: 2 }) })

// RecordDoc builds Yjs's structs by hand. This is what must pass before the pinned version of Yjs may change.
test('the document is the one that plain Yjs makes of the same sets and deletes', () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
      const [ours, plain] = [new RecordDoc(), new Y.Doc()]
      for (const { writer, removes } of steps) {
        const held = ours.allRecords()
        if (removes !== null && held.length) {
          const record = held[removes % held.length]
          ours.remove(record)
          plain.getMap(RECORDS_MAP).delete(record.id)
        } else {
          const clock = ours.clockOf(writer)
          const record = { id: idOf(writer, clock), writer, clock, body: `{"n":${held.length}}` }
          ours.append({ writer, clock, size: 1, records: [record] })
          plain.clientID = writer
          plain.getMap(RECORDS_MAP).set(record.id, record.body)
        }
      }
      const copy = new Y.Doc()
      Y.applyUpdate(copy, Y.encodeStateAsUpdate(ours.doc))
      for (const doc of [ours.doc, copy]) {
        expect(doc.getMap(RECORDS_MAP).toJSON()).toEqual(plain.getMap(RECORDS_MAP).toJSON())
        expect(Y.equalSnapshots(Y.snapshot(doc), Y.snapshot(plain))).toBe(true)
      }
    }),
    { seed: 1 },
  )
})
