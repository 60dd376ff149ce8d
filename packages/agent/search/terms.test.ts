import { expect, test } from 'vitest'
import { subjectTerms, termsOf } from './terms.js'

test.each([
  ['Running', 'runs'],
  ['bought', 'buying'],
  ['children', 'child'],
  ['São Tomé', 'sao tome'],
  ['cafe\u0301', 'CAFÉ'],
  ['Straße Łódź Ærø', 'strasse lodz aero'],
  ['İstanbul', 'istanbul'],
  ['Nguyễn Đức', 'nguyen duc'],
  ['ΟΔΌΣ', 'οδοσ'],
  ['ＡＢＣ１２', 'abc12'],
  ['ｶﾞｲﾄﾞ', 'ガイド'],
  ['مُحَمَّد', 'محمد'],
  ['القهوة والقهوة بالقهوة قهوتي', 'قهوة قهوة قهوة قهوة'],
  ['новой кошкой', 'новая кошка'],
  ['машині', 'машина'],
  ['σκύλος', 'σκύλου'],
  ['किताबें', 'किताब'],
])('%s has the terms of %s', (one, other) => {
  expect(termsOf(one)).toEqual(termsOf(other))
})

test('marks that make another letter are kept', () => {
  expect(termsOf('ガス')).not.toEqual(termsOf('カス'))
  expect(termsOf('काम')).not.toEqual(termsOf('कम'))
})

test('unspaced scripts give pairs, and part from Latin letters', () => {
  expect(subjectTerms('iPhone東京')).toEqual(['iphon', '東', '京', '東京'])
  expect(subjectTerms('すしが')).toEqual(['すし', 'しが'])
})

test('a stop word counts where it is written as a name', () => {
  expect(subjectTerms('What will he do?')).toEqual([])
  expect(subjectTerms('Is it Will in the US?')).toEqual(termsOf('will us'))
})
