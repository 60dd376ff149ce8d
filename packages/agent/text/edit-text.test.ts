import { expect, test } from 'vitest'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, text } from '../../core/index.js'
import { insertText, replaceText } from './edit-text.js'

const schema = defineSchema({ pad: text(), steps: counter() })

function padWith(start) {
  const memory = localMemory(schema)
  if (start !== undefined) memory.set('pad', start)
  return memory
}

test.each([
  [undefined, undefined, 'x'],
  ['a', undefined, 'a\nx'],
  ['a\n', undefined, 'a\nx\n'],
  ['a\nb', 0, 'x\na\nb'],
  ['a\nb', 1, 'a\nx\nb'],
  ['a\r\nb', 2, 'a\r\nb\r\nx'],
])('inserts into %j after line %s', (start, afterLine, expected) => {
  const memory = padWith(start)
  insertText(memory, 'pad', 'x', { afterLine })
  expect(memory.get('pad')).toBe(expected)
})

test('a line number counts in the view that was read', () => {
  const memory = padWith('a\nb')
  const basedOn = memory.pin()
  insertText(memory, 'pad', 'top', { afterLine: 0 })
  insertText(memory, 'pad', 'x', { afterLine: 1, basedOn })
  expect(memory.get('pad')).toBe('top\na\nx\nb')
})

test('replaces literally, across lines, and keeps changes elsewhere', () => {
  const [a, b] = [padWith('one\ntwo\nthree'), padWith()]
  exchange(a, b)
  const basedOn = a.pin()
  b.set('pad', 'one\ntwo\n3')
  exchange(a, b)
  replaceText(a, 'pad', 'e\nt', '$&', { basedOn })
  expect(a.get('pad')).toBe('on$&wo\n3')
})

test.each([['buy oat milk'], ['buy milk today'], ['']])('a replace fails once its line has become %j', (changed) => {
  const memory = padWith('buy milk')
  const basedOn = memory.pin()
  memory.set('pad', changed)
  expect(() => replaceText(memory, 'pad', 'buy milk', 'done', { basedOn })).toThrow(withCode('stale_read'))
  expect(memory.get('pad')).toBe(changed)
})

test('a retry gives the first receipt', () => {
  const memory = padWith('a')
  const twice = (edit) => expect(edit().id).toBe(edit().id)
  twice(() => replaceText(memory, 'pad', 'a', 'b', { idempotencyKey: '1' }))
  twice(() => insertText(memory, 'pad', 'c', { idempotencyKey: '2' }))
  expect(memory.get('pad')).toBe('b\nc')
})

test('bad edits name their cause and change nothing', () => {
  const memory = padWith('a\nb\na')
  expect(() => replaceText(memory, 'pad', 'a', 'x')).toThrow(withCode('invalid_argument', /line 1, 3/))
  expect(() => replaceText(memory, 'pad', 'z', 'x')).toThrow(withCode('not_found'))
  expect(() => replaceText(memory, 'pad', '', 'x')).toThrow(withCode('invalid_argument', /empty/))
  expect(() => insertText(memory, 'pad', 'x', { afterLine: 4 })).toThrow(withCode('invalid_argument', /up to 3/))
  expect(() => insertText(memory, 'pad', 4)).toThrow(withCode('invalid_value'))
  expect(() => insertText(memory, 'steps', 'x')).toThrow(withCode('wrong_kind'))
  expect(() => insertText(memory, 'other', 'x')).toThrow(withCode('unknown_key'))
  expect(memory.get('pad')).toBe('a\nb\na')
})
