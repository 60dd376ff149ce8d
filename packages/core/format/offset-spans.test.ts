import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { encodeChecked, encodeDated, Ledger } from '../index.js'

const row = Buffer.from(readFileSync(new URL('golden/dated-row-0.2.txt', import.meta.url), 'utf8'), 'base64')

function read(update: Uint8Array) {
  const ledger = new Ledger((error) => expect.unreachable(error.message))
  ledger.merge([update])
  return { ledger, heard: ledger.records('erase').map(({ heard }) => heard && [heard.low, heard.high]) }
}

test("a device's row keeps its clock's offset with the marker that has one, and the wire does not", () => {
  const { ledger, heard } = read(row)
  expect(heard).toEqual([[-5, 7], undefined])
  expect(Buffer.from(ledger.encodeAll(encodeChecked))).toEqual(row)
  expect(read(ledger.encodeAll(encodeDated)).heard).toEqual([undefined, undefined])
})
