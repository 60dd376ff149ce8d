import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect } from '@playwright/test'
import { test } from './harness.js'

test('a busy default port gives way to a free one, and Ctrl+C stops cleanly', async ({ start, request }) => {
  // If something else has the port already, that does as well.
  const holder = createServer().listen(4173, '127.0.0.1')
  await once(holder, 'listening').catch(() => {})
  const { url, stop } = await start({ PORT: '' }).finally(() => holder.close())
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:(?!4173$)\d+$/)
  expect(await (await request.get(url)).text()).toContain('<title>factweave')
  expect(await stop()).toBe(0)
})

test('a PORT that is busy is an error', async ({ start, demo }) => {
  const { code, output } = await start({ PORT: new URL(demo.url).port })
  expect([code, output()]).toEqual([1, expect.stringMatching(/^error: Port \d+ is in use/)])
})

test('the page holds one copy of the library', async ({ demo, request }) => {
  const script = await (await request.get(`${demo.url}/main.js`)).text()
  expect(script.match(/Expected a memory: pass/g)).toHaveLength(1)
})

test('a space with a bad name is an error, and not the default space', async ({ page, demo }) => {
  await page.goto(`${demo.url}/?space=my notes`)
  await expect(page.getByRole('alert')).toContainText('A space is 1 to 64 letters')
  await expect(page.getByRole('textbox')).toHaveCount(0)
})
