import { expect } from '@playwright/test'
import { button, flip, open, region, row, say, test } from './harness.js'

test('tabs of an offline phone share their writes, and the browser gets them later', async ({ page, address }) => {
  await open(page, address)
  await flip(page, 'Phone')
  const [tab] = await Promise.all([
    page.context().waitForEvent('page'),
    region(page, 'Phone').getByRole('link').click(),
  ])
  await expect(region(tab, 'Phone')).toContainText('Offline')
  await say(tab, 'Phone', 'I live in Oslo')
  await expect(row(page, 'city')).toContainText(/Oslo.*Saved here/)
  await say(page, 'Phone', 'Call me Sam')
  await expect(row(tab, 'name')).toContainText('Sam')
  await expect(region(page, 'Browser').locator('.message')).toHaveCount(0)
  await flip(tab, 'Phone')
  await expect(region(page, 'Browser')).toContainText(/Oslo.*Sam/)
  await expect(row(page, 'city')).toContainText('Synced')
})

test('the page reloads with no network and no server, and catches up after a restart', async ({
  page,
  context,
  browser,
  start,
}) => {
  const { url, stop } = await start()
  await open(page, url)
  await page.waitForFunction(() => navigator.serviceWorker.controller)
  await say(page, 'Phone', 'I live in Oslo')
  await expect(row(page, 'city')).toContainText('Synced')
  expect(await stop('SIGTERM')).toBe(0)
  await expect(region(page, 'Phone')).toContainText('Reconnecting')
  await say(page, 'Phone', 'Call me Sam')
  await expect(row(page, 'name')).toContainText('Saved here')

  await context.setOffline(true)
  await page.reload()
  await expect(row(page, 'name')).toContainText(/Sam.*Saved here/)
  // A device notes what has synced up to half a second late, so this one may read as only saved.
  await expect(row(page, 'city')).toContainText(/Oslo.*(Synced|Saved here)/)

  await start({ PORT: new URL(url).port })
  const newcomer = await browser.newPage()
  await open(newcomer, url)
  await expect(row(newcomer, 'city')).toContainText('Oslo')
  await context.setOffline(false)
  await expect(row(newcomer, 'name')).toContainText('Sam')
  await expect(row(page, 'name')).toContainText('Synced')
  await newcomer.close()
})

test('what is said after starting over with no server is kept', async ({ page, address }) => {
  let isUp = false
  await page.routeWebSocket(/sync/, (socket) => (isUp ? socket.connectToServer() : socket.close()))
  await page.goto(address)
  await say(page, 'Browser', 'Call me Sam')
  page.once('dialog', (dialog) => dialog.accept())
  await Promise.all([page.waitForEvent('load'), button(page, 'Start over').click()])
  await say(page, 'Phone', 'I live in Oslo')
  await say(page, 'Browser', 'I love jazz')
  isUp = true
  for (const device of ['Phone', 'Phone', 'Browser', 'Browser']) await flip(page, device)
  await expect(row(page, 'likes')).toContainText(/jazz.*Synced/)
  await expect(row(page, 'city')).toContainText(/Oslo.*Synced/)
  await expect(page.getByText(/Sam/)).toHaveCount(0)
})

test('saving goes on when IndexedDB closes under the page', async ({ page, address }) => {
  await page.addInitScript(() => {
    window.databases = new Set()
    const { transaction } = IDBDatabase.prototype
    IDBDatabase.prototype.transaction = function (...parameters) {
      databases.add(this)
      return transaction.apply(this, parameters)
    }
  })
  await open(page, address)
  await flip(page, 'Phone')
  expect(await page.evaluate(() => [...databases].map((database) => database.close()).length)).toBeGreaterThan(1)
  await say(page, 'Phone', 'I live in Oslo')
  await expect(row(page, 'city')).toContainText('Saved here')
  await page.reload()
  await expect(row(page, 'city')).toContainText('Oslo')
})

test('a full IndexedDB is shown, and sync goes on', async ({ page, context, address, demo }) => {
  await page.goto(`${demo.url}/icon.svg`)
  const devTools = await context.newCDPSession(page)
  await devTools.send('Storage.overrideQuotaForOrigin', { origin: demo.url, quotaSize: 1 })
  await open(page, address)
  await say(page, 'Phone', 'I live in Oslo')
  await expect(region(page, 'Phone').getByRole('alert')).toContainText('cannot save')
  await flip(page, 'Phone')
  for (const name of ['city', 'Forget city']) await button(page, name).click()
  await expect(row(page, 'city')).toContainText('Not saved')
  await flip(page, 'Phone')
  await button(page, 'Browser memory').click()
  await expect(row(page, 'city')).toContainText(/forgotten.*Synced/)
})
