import { expect } from '@playwright/test'
import { factsIn, statusOf, sync, test } from './harness.js'

test('two devices write offline, reconnect and agree', async ({ context, otherContext, openTab, server: { url } }) => {
  const pages = [await openTab(context, { url }), await openTab(otherContext, { url })]
  const [phone, laptop] = pages
  await Promise.all(pages.map(sync))
  for (const device of [context, otherContext]) await device.setOffline(true)

  await phone.evaluate(() => memory.set('city', 'Lisbon').saved())
  await laptop.evaluate(() => memory.set('city', 'Porto', { source: 'inferred' }).saved())
  for (const [index, page] of pages.entries()) {
    await page.evaluate((todo) => memory.add('todos', todo).saved(), `todo ${index}`)
    await page.evaluate(() => memory.increment('steps', 20).saved())
  }
  for (const page of pages) expect(await statusOf(page)).toMatchObject({ unsaved: 0, unsent: 3 })
  expect(await factsIn(laptop)).toEqual({ city: 'Porto', steps: 20, todos: ['todo 1'] })

  for (const device of [context, otherContext]) await device.setOffline(false)
  for (const page of pages) {
    await expect.poll(() => factsIn(page)).toEqual({ city: 'Lisbon', steps: 40, todos: ['todo 0', 'todo 1'] })
  }
  const [first, second] = await Promise.all(pages.map((page) => page.evaluate(() => app.render(memory.pin()).text)))
  expect(first).toBe(second)
})

test('an offline write survives closing the page, and a later page sends it', async ({
  context,
  otherContext,
  openTab,
  server,
}) => {
  const { url } = server
  // Chromium's offline mode is not enough here: a write still reached the server when the page closed.
  await server.stop()
  const closing = await openTab(context, { url })
  await closing.evaluate(() => memory.set('city', 'Lisbon').saved())
  await closing.close()

  const reopened = await openTab(context, { url })
  expect(await factsIn(reopened)).toEqual({ city: 'Lisbon' })
  expect(await statusOf(reopened)).toMatchObject({ unsent: 1 })
  await reopened.close()

  await server.start()
  const watcher = await openTab(otherContext, { url })
  await sync(watcher)
  expect(await factsIn(watcher)).toEqual({})
  await openTab(context, { url })
  await expect.poll(() => factsIn(watcher)).toEqual({ city: 'Lisbon' })
})

test("tabs see each other's writes and erasures with no network", async ({ context, openTab, server: { url } }) => {
  const tabs = [await openTab(context, { url }), await openTab(context, { url }), await openTab(context, { url })]
  await context.setOffline(true)
  const walk = async () => {
    for (let step = 0; step < 10; step++) await memory.increment('steps').saved()
  }
  await Promise.all(tabs.map((tab) => tab.evaluate(walk)))
  await tabs[0].evaluate(() => memory.set('city', 'Atlantis').saved())
  for (const tab of tabs) await expect.poll(() => factsIn(tab)).toEqual({ city: 'Atlantis', steps: 30 })

  const stored = () => tabs[0].evaluate(async () => (await app.stored()).join())
  expect(await stored()).toContain('Atlantis')
  await tabs[1].evaluate(() => memory.erase('city').saved())
  expect(await stored()).not.toContain('Atlantis')
  for (const tab of tabs) await expect.poll(() => factsIn(tab)).toEqual({ steps: 30 })
  expect((await statusOf(tabs[0])).unsent).toBeGreaterThan(0)
})

test('devices carry on through a server restart', async ({ context, otherContext, openTab, server }) => {
  const { url } = server
  const page = await openTab(context, { url })
  await page.evaluate(() => memory.increment('steps', 1).synced())
  await server.stop()
  await expect.poll(async () => (await statusOf(page)).connection).not.toBe('connected')
  await page.evaluate(() => memory.increment('steps', 2).saved())

  await server.start()
  await expect.poll(() => statusOf(page)).toMatchObject({ connection: 'connected', unsent: 0 })
  const fresh = await openTab(otherContext, { url })
  await sync(fresh)
  expect(await factsIn(fresh)).toEqual({ steps: 3 })
})
