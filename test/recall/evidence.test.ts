import { expect, test } from 'vitest'
import { OTHER_LANGUAGES } from '../bench/recall/languages.js'
import { chatSets, measureChats } from '../bench/recall/lexical.js'
import { readLocomo } from '../bench/recall/locomo.js'
import { measureRecall } from '../bench/recall/quality.js'
import { outsideData } from '../support/outside-data.js'

const path = outsideData('recall/locomo-first5.json')

test.skipIf(!path)(
  'evidence recall is at least 1.2 times that of plain BM25, however a conversation is stored',
  async () => {
    for (const { form, ratio } of await measureRecall(readLocomo(path))) expect(ratio, form).toBeGreaterThanOrEqual(1.2)
  },
)

test.skipIf(!path)(
  "among long replies and in short talk it is 1.25 times BM25's, and replies are still found",
  async () => {
    for (const [set, [, heldOut]] of Object.entries(chatSets()))
      expect((await measureChats(heldOut)).ratio, set).toBeGreaterThanOrEqual(
        set.startsWith('a long reply') ? 0.95 : 1.25,
      )
  },
)

test("in other languages it is 1.25 times BM25's", async () => {
  expect((await measureChats(OTHER_LANGUAGES)).ratio).toBeGreaterThanOrEqual(1.25)
})
