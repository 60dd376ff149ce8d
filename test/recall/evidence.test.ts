import { expect, test } from 'vitest'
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
