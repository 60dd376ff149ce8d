import { expect } from '@playwright/test'
import { factsIn, statusOf, sync, test } from './harness.js'

test('a deleted space leaves no database, and nothing in any tab', async ({ context, openTab, server }) => {
  const { url } = server
  const tabs = [await openTab(context, { url }), await openTab(context, { url }), await openTab(context)]
  await tabs[0].evaluate(() => memory.set('city', 'Lisbon').saved())
  await sync(tabs[0])
  for (const tab of tabs) await expect.poll(() => factsIn(tab)).toEqual({ city: 'Lisbon' })

  await server.deleteSpace('u1')
  for (const tab of tabs) {
    await expect.poll(() => statusOf(tab)).toMatchObject({ connection: 'closed' })
    await tab.evaluate(() => memory.close())
    expect(await factsIn(tab)).toEqual({})
  }
  expect(await tabs[0].evaluate(() => indexedDB.databases())).toEqual([])
})
