import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect } from '@playwright/test'
import { button, flip, open, region, row, say, send, test } from './harness.js'

test.beforeEach(({ page, address }) => open(page, address))

const devices = (page) => [region(page, 'Phone'), region(page, 'Browser')]
const lastWords = (device) => device.locator('.bubble').last()

test('a reply streams to both devices, and the one that did not ask can stop it', async ({ page }) => {
  const [phone, browser] = devices(page)
  await send(page, 'Browser', 'Tell me how you work')
  await expect(lastWords(phone)).toContainText('not a language model')
  await button(phone, 'Stop').click()
  for (const device of [phone, browser]) {
    await expect(device).toContainText('Stopped.')
    await expect(lastWords(device)).toHaveText(/^I’m not a language model(?!.*stop me)/)
  }
})

test('a model that hangs or fails shows it, locks nothing, and can be stopped and retried', async ({ page }) => {
  const [phone, browser] = devices(page)
  await send(page, 'Phone', 'Pretend to hang')
  await expect(browser).toContainText('Thinking')
  await expect(phone.getByRole('textbox')).toBeEditable()
  await button(phone, 'Stop').click()
  await button(browser, 'Retry').click()
  await expect(lastWords(phone)).toHaveText('This time it worked.')

  await send(page, 'Phone', 'Pretend to fail')
  await expect(browser.getByRole('alert')).toContainText('The stand-in failed')
  await button(phone, 'Retry').click()
  await expect(lastWords(browser)).toHaveText('This time it worked.')
  await expect(page.getByRole('alert')).toHaveCount(0)
})

test('a reply that is stopped between a tool and its first word can be retried', async ({ page, start }) => {
  const input = JSON.stringify({ key: 'city', value: 'Bergen', quote: 'I live in Bergen' })
  const call = { index: 0, id: 'c1', type: 'function', function: { name: 'remember', arguments: input } }
  let requests = 0
  const mock = createServer((_, response) => {
    if (++requests === 2) return
    const [delta, finish_reason] =
      requests === 1 ? [{ tool_calls: [call] }, 'tool_calls'] : [{ content: 'Noted.' }, 'stop']
    response.end(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`)
  }).unref()
  await once(mock.listen(0, '127.0.0.1'), 'listening')
  await open(page, (await start({ FACTWEAVE_MODEL_URL: `http://127.0.0.1:${mock.address().port}/v1` })).url)
  const [phone, browser] = devices(page)
  await send(page, 'Phone', 'I live in Bergen')
  await expect.poll(() => requests).toBe(2)
  await expect(row(page, 'city')).toContainText('Bergen')
  await button(phone, 'Stop').click()
  await button(browser, 'Retry').click()
  await expect(lastWords(phone)).toHaveText('Noted.')
  mock.close()
})

test('each device sees who is here and who is typing, and lists the chats', async ({ page }) => {
  const [phone, browser] = devices(page)
  await expect(phone).toContainText('browser here')
  await phone.getByRole('textbox').fill('I lo')
  await expect(browser).toContainText('The phone is typing')
  await say(page, 'Phone', 'I love jazz')
  await button(browser, 'New chat').click()
  await say(page, 'Browser', 'What do I like?')
  await expect(lastWords(phone)).toHaveText('You like jazz.')
  await button(phone, 'Chats').click()
  await expect(phone.getByRole('navigation').locator('span')).toHaveText(['What do I like?', 'I love jazz'])
  await phone.getByRole('button', { name: 'I love jazz' }).click()
  await expect(lastWords(phone)).toContainText('what you like')
  await flip(page, 'Browser')
  await expect(phone).not.toContainText('browser here')
})

test('a large picture reaches the other device, and a file that is none is refused', async ({ page }) => {
  const [phone, browser] = devices(page)
  const attach = (buffer) =>
    phone.locator('[type=file]').setInputFiles({ name: 'noise.png', mimeType: 'image/png', buffer })
  await attach(Buffer.from('Not a picture'))
  await expect(phone.getByRole('alert')).toContainText('cannot be read as a picture')
  const noise = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 600, height: 600 })
    const pixels = Uint8ClampedArray.from({ length: 600 * 600 * 4 }, () => Math.random() * 256)
    canvas.getContext('2d').putImageData(new ImageData(pixels, 600), 0, 0)
    return canvas.toDataURL().split(',')[1]
  })
  expect(noise.length).toBeGreaterThan(2 ** 20)
  await attach(Buffer.from(noise, 'base64'))
  await expect(button(phone, 'Remove')).toBeVisible()
  await button(phone, 'Send').click()
  await expect(browser.getByRole('img', { name: 'noise.png' })).toHaveJSProperty('naturalWidth', 600)
  await expect(lastWords(browser)).toContainText('can’t see pictures')
})

test('a reply says what it was shown, and what has become of that', async ({ page }) => {
  await say(page, 'Phone', 'I live in Lisbon')
  await say(page, 'Browser', 'Where do I live?')
  await button(region(page, 'Browser'), 'Why did it say that?').last().click()
  const why = region(page, 'What it was shown')
  await expect(why).toContainText('city: LisbonYou said “I live in Lisbon”')
  await say(page, 'Phone', 'I moved to Porto')
  await expect(why).toContainText('Since changed to Porto')
  await expect(row(page, 'city')).toContainText('replaced Lisbon')
  for (const name of ['city', 'Erase city', 'Erase for good']) await button(page, name).press('Enter')
  await expect(why).toContainText('erased')
  await expect(why).not.toContainText('Lisbon')
})
