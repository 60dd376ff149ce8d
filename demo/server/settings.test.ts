import { resolve } from 'node:path'
import { expect, test } from 'vitest'
import { settingsIn } from './settings.js'

test("by default: any port, .factweave, and no model, even with another program's key about", () => {
  expect(settingsIn({ OPENAI_API_KEY: 'x' })).toEqual({ data: resolve('.factweave') })
})

test('a key picks its provider, and an address needs no key', () => {
  expect(settingsIn({ FACTWEAVE_MODEL_KEY: 'sk-ant-1' }).model).toMatchObject({ format: 'anthropic' })
  const { model } = settingsIn({ FACTWEAVE_MODEL_URL: 'http://localhost:1/v1/', FACTWEAVE_MODEL: 'small' })
  expect(model).toEqual({ format: 'openai', url: 'http://localhost:1/v1', name: 'small' })
})

test.each([
  ['PORT', 'eighty'],
  ['PORT', '70000'],
  ['FACTWEAVE_MODEL', 'small'],
  ['FACTWEAVE_MODEL_URL', 'localhost:11434'],
  ['FACTWEAVE_MODEL_KEY', 'two words'],
])('%s=%s is an error that names the setting', (name, value) => {
  expect(() => settingsIn({ [name]: value })).toThrow(name)
})
