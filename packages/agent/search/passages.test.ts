import fc from 'fast-check'
import { expect, test } from 'vitest'
import { passagesOf } from './passages.js'

test('a paragraph is a passage, with the headings above it', () => {
  expect(passagesOf('# Trip\n\n## Food\n\nFish.\nRice.\r\n\r\nTrains.\n\n# End')).toEqual([
    '# Trip\n\n## Food\n\nFish.\nRice.',
    'Trains.',
    '# End',
  ])
})

test('passages are short, well formed, and together lose nothing but spaces', () => {
  const piece = fc.constantFrom('word ', '. ', '\n', '\n\n', '# Title', '😀'.repeat(333), '語'.repeat(301), 'x')
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 40 }), (pieces) => {
      const passages = passagesOf(pieces.join(''))
      expect(passages.join('').replace(/\s/g, '')).toBe(pieces.join('').replace(/\s/g, ''))
      expect(passages.filter((text) => !text || text.length > 800 || !text.isWellFormed())).toEqual([])
    }),
    { seed: 1 },
  )
})
