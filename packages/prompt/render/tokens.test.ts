import { countTokens as cl100k } from 'gpt-tokenizer/encoding/cl100k_base'
import { countTokens as o200k } from 'gpt-tokenizer/encoding/o200k_base'
import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { estimateTokens } from './tokens.js'

const random = seeded(1)
const noise = (alphabet) => Array.from({ length: 400 }, () => random.pick([...alphabet])).join('')
const english = 'She moved to Lisbon last spring, and now cycles to the office whenever the weather allows it.'

test.for([
  english,
  'pref.music.genre: "like"\ntodos: ["Call the dentist","Renew passport"]\nevent.review: {"when":"2025-06-01T02:30:00Z"}',
  'Die Donaudampfschifffahrtsgesellschaft veröffentlicht ihre Geschäftsbedingungen.',
  'Hyvää huomenta, tänään syödään lohikeittoa ja ruisleipää.',
  'Tôi sống ở Hà Nội và thích uống cà phê sữa đá.',
  'Я переехала в Лиссабон прошлой весной и езжу на велосипеде.',
  'Μετακόμισα στη Λισαβόνα την περασμένη άνοιξη.',
  'انتقلت إلى لشبونة في الربيع الماضي',
  'मैं पिछले वसंत में लिस्बन चली गई थी',
  'ฉันย้ายไปลิสบอนเมื่อฤดูใบไม้ผลิที่แล้ว',
  '我去年春天搬到了里斯本,现在每天骑自行车上班。',
  '臺灣的鹹酥雞與滷肉飯讓遊客讚不絕口。',
  '去年の春にリスボンへ引っ越して、今は自転車で通勤しています。',
  '지난봄에 리스본으로 이사했고 지금은 자전거로 출근합니다.',
  '👩‍👩‍👧‍👦🎉🇵🇹🧬',
  JSON.stringify([...'abcdefghij'].map((letter) => ({ [letter]: ['', letter, '%'] }))),
  'a: ""\nb: ["1","2"]\nc: "?"\n',
  noise('" :,[]{}\n'),
  noise('0123456789abcdef'),
  noise('abcdefghijklmnopqrstuvwxyz'),
  noise('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'),
])('the estimate is at least the count of two real tokenizers: %#', (text) => {
  expect(estimateTokens(text)).toBeGreaterThanOrEqual(Math.max(cl100k(text), o200k(text)))
})

test("it wastes little on JSON's punctuation", () => {
  const facts = 'tags: ["red","big","new"]\npet: {"kind":"cat","name":"Tom"}\n'
  expect(estimateTokens(facts)).toBeLessThan(1.5 * o200k(facts))
})

test('it wastes less than half of a budget on English', () => {
  expect(estimateTokens(english)).toBeLessThan(2 * o200k(english))
  expect(estimateTokens('')).toBe(0)
})
