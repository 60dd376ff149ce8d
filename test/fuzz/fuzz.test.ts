import { expect, onTestFinished, test, vi } from 'vitest'
import { Rights } from '../../packages/server/admission/rights.js'
import { fuzz } from './fuzz.js'

test('a slice of the fuzzing passes, and reaches every kind of outcome', async () => {
  const closes = [4002, 4005, 4400].map((code) => `closed with ${code}`)
  const outcomes = ['decoded', 'not decoded', 'stored or refused', 'left out', ...closes]
  expect(Object.keys(await fuzz(1, 30))).toEqual(expect.arrayContaining(outcomes))
})

test('it catches a check that is taken out', async () => {
  const spy = vi.spyOn(Rights.prototype, 'coversKey').mockReturnValue(true)
  onTestFinished(() => spy.mockRestore())
  await expect(fuzz(1, 40)).rejects.toThrow(/--seed \d+/)
})
