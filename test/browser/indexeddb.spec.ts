import { expect } from '@playwright/test'
import { factsIn, statusOf, sync, test } from './harness.js'

test('100 reloads with no write do not grow the storage', async ({ context, openTab, server: { url } }) => {
  test.slow()
  const page = await openTab(context, { url })
  await page.evaluate(() => memory.set('city', 'Lisbon').synced())
  const reload = async () => {
    await page.reload()
    return page.evaluate(
      async (options) => {
        await app.open(options)
        await memory.sync()
        return (await app.stored()).map((row) => row.length)
      },
      { url },
    )
  }
  await reload()
  const before = await reload()
  for (let count = 1; count < 100; count++) await reload()
  expect(await reload()).toEqual(before)
  expect(await factsIn(page)).toEqual({ city: 'Lisbon' })
})

test('saving goes on when the database closes under the page', async ({ context, openTab }) => {
  await context.addInitScript(() => {
    const { transaction } = IDBDatabase.prototype
    IDBDatabase.prototype.transaction = function (...parameters) {
      window.database = this
      return transaction.apply(this, parameters)
    }
  })
  const page = await openTab(context)
  await page.evaluate(async () => {
    await memory.set('city', 'Lisbon').saved()
    database.close()
    await memory.increment('steps').saved()
  })
  await page.close()
  expect(await factsIn(await openTab(context))).toEqual({ city: 'Lisbon', steps: 1 })
})

for (const [cause, wipe] of Object.entries({
  'a script deletes the database': (page) => page.evaluate(() => app.deleteDatabase()),
  'the browser clears the site data': async (page, origin) => {
    const devTools = await page.context().newCDPSession(page)
    await devTools.send('Storage.clearDataForOrigin', { origin, storageTypes: 'indexeddb' })
  },
})) {
  test(`everything is saved again after ${cause}`, async ({ context, openTab, site }) => {
    const page = await openTab(context)
    await page.evaluate(() => memory.set('city', 'Lisbon').saved())
    await wipe(page, site)
    await page.evaluate(() => app.outcome(memory.increment('steps').saved()))
    await expect.poll(() => statusOf(page)).toMatchObject({ unsaved: 0 })
    await page.close()
    expect(await factsIn(await openTab(context))).toEqual({ city: 'Lisbon', steps: 1 })
  })
}

test('without IndexedDB the status says so, and sync goes on', async ({ context, otherContext, openTab, server }) => {
  await context.addInitScript(() => Object.defineProperty(window, 'indexedDB', { value: undefined }))
  const page = await openTab(context, { url: server.url })
  expect((await statusOf(page)).lastError).toMatch(/IndexedDB.*not available/)
  expect(await page.evaluate(() => app.outcome(memory.set('city', 'Lisbon').saved()))).toBe('storage_failed')
  const other = await openTab(otherContext, { url: server.url })
  await expect.poll(() => factsIn(other)).toEqual({ city: 'Lisbon' })
})

test('a full IndexedDB shows in the status, sync goes on, and saving resumes', async ({
  context,
  page: control,
  openTab,
  server,
  site,
}) => {
  await control.goto(site)
  const devTools = await context.newCDPSession(control)
  await devTools.send('Storage.overrideQuotaForOrigin', { origin: site, quotaSize: 200_000 })
  const page = await openTab(context, { url: server.url })
  await page.evaluate(() => memory.set('city', 'Lisbon').saved())

  const outcome = await page.evaluate(() => {
    const incompressible = Array.from({ length: 60_000 }, () => Math.random().toString(36).slice(2)).join('')
    return app.outcome(memory.set('note.large', incompressible).saved())
  })
  expect(outcome).toBe('storage_failed')
  await page.evaluate(() => void memory.increment('steps'))
  await sync(page)
  expect(await statusOf(page)).toMatchObject({ unsaved: 2, unsent: 0, lastError: expect.stringMatching(/Quota/) })

  await devTools.send('Storage.overrideQuotaForOrigin', { origin: site })
  await expect.poll(() => statusOf(page)).toMatchObject({ unsaved: 0 })
  await page.close()
  expect(Object.keys(await factsIn(await openTab(context)))).toEqual(['city', 'note.large', 'steps'])
})
