import { expect, it } from 'vitest'
import { cutBodies } from './cut-unused.mjs'

const source =
  'const arrow = () => 1; class Thing { cut() { return 2 } kept() { return 3 } }; return { arrow, thing: new Thing() }'

it('makes the named functions and methods throw, and leaves the rest', () => {
  const { arrow, thing } = new Function(cutBodies('a.js', source, ['arrow', 'Thing.cut']))()
  expect(arrow).toThrow(/left out/)
  expect(thing.cut).toThrow(/left out/)
  expect(thing.kept()).toBe(3)
})

it('stops the build when a name is gone or ambiguous', () => {
  expect(() => cutBodies('a.js', source, ['renamed'])).toThrow(/renamed 0 times/)
  expect(() => cutBodies('a.js', `${source}; function arrow() {}`, ['arrow'])).toThrow(/arrow 2 times/)
})
