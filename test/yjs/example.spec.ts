import { test as base, expect, type Page } from '@playwright/test'
import { launch } from '../demo/harness.js'

const test = base.extend({
  /** Runs what `npm run example:yjs` runs. `restart` brings the server back, with nothing in it. */
  async example({ browserName: _ }, use) {
    const start = (port) => launch({ PORT: port }, 'demo/examples/yjs/start.ts')
    let running = await start('0')
    const { url } = running
    expect(url, running.output()).toBeDefined()
    const restart = async () => {
      await running.stop()
      running = await start(new URL(url).port)
    }
    await use({ url, restart })
    await running.stop()
  },

  /** Opens a tab. Each device is a browser context of its own, so only the server can join two devices. */
  async open({ browser, example }, use) {
    const contexts = new Map()
    const uncaught = []
    await use(async (device) => {
      if (!contexts.has(device)) contexts.set(device, await browser.newContext())
      const page = await contexts.get(device).newPage()
      page.on('pageerror', (error) => uncaught.push(error.stack))
      await page.goto(`${example.url}/?device=${device}`)
      await expect(page.locator('#status')).toHaveText('connected')
      return page
    })
    for (const context of contexts.values()) await context.close()
    expect(uncaught).toEqual([])
  },
})

async function press(page: Page, name: string, text?: string): Promise<void> {
  if (text) await page.getByLabel('Text').fill(text)
  await page.getByRole('button', { name }).click()
}

const setOnline = (page: Page, isOnline: boolean) => page.getByLabel('Online').setChecked(isOnline)

/** Every row that y-indexeddb has stored for the page's device. */
const storedBy = (page: Page) =>
  page.evaluate(async () => {
    const resultOf = (request) =>
      new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)))
    const database = await resultOf(indexedDB.open(`example-${new URLSearchParams(location.search).get('device')}`))
    const rows = await resultOf(database.transaction('updates').objectStore('updates').getAll())
    database.close()
    return rows.map((row) => new TextDecoder('latin1').decode(row)).join()
  })

async function reloadOnceStored(page: Page, text: string): Promise<void> {
  await expect.poll(() => storedBy(page)).toContain(text)
  await page.reload()
}

async function promptOf(page: Page): Promise<string> {
  await page.locator('#prompt').evaluate((element) => element.replaceChildren())
  await press(page, 'Build the prompt')
  await expect(page.locator('#prompt')).toContainText('concierge')
  return page.locator('#prompt').textContent()
}

test('tabs write offline, reload and merge; a statement wins, an erasure spreads, and prompts agree', async ({
  open,
}, info) => {
  const tabs = [await open('phone'), await open('laptop'), await open('laptop')]
  const [phone, laptop, secondTab] = tabs
  for (const tab of tabs) await setOnline(tab, false)
  await press(phone, 'State as city', 'Lisbon')
  await press(phone, 'Send as message', 'Where should I eat?')
  await press(laptop, 'Guess as city', 'Porto')
  await press(secondTab, 'Add as to-do', 'book a flight')
  await reloadOnceStored(phone, 'Where should I eat?')
  await reloadOnceStored(laptop, 'book a flight')
  await expect(phone.locator('#memory')).toHaveText('<memory> city: "Lisbon" </memory>')
  await expect(laptop.locator('#memory')).toHaveText(
    '<memory> todos: ["book a flight"] # Unconfirmed city: "Porto" </memory>',
  )

  for (const tab of tabs) await setOnline(tab, true)
  for (const tab of tabs) {
    await expect(tab.locator('#memory')).toHaveText('<memory> city: "Lisbon" todos: ["book a flight"] </memory>')
    await expect(tab.locator('#thread')).toHaveText('Where should I eat?')
  }
  const first = await promptOf(phone)
  expect(first).toContain('Lisbon')
  for (const tab of [laptop, secondTab]) expect(await promptOf(tab)).toBe(first)
  await laptop.screenshot({ path: info.outputPath('merged.png'), fullPage: true })

  // The phone hears of the erasure only after a reload.
  await setOnline(phone, false)
  await press(laptop, 'Erase the city')
  await phone.reload()
  await expect(phone.locator('#memory')).toContainText('Lisbon')
  await setOnline(phone, true)
  tabs.push(await open('tablet'))
  for (const tab of tabs) {
    await expect(tab.locator('#memory')).toHaveText('<memory> todos: ["book a flight"] </memory>')
    await expect.poll(() => storedBy(tab)).not.toMatch(/Lisbon|Porto/)
  }
  const second = await promptOf(tabs[3])
  expect(second).not.toMatch(/Lisbon|Porto/)
  for (const tab of tabs) {
    expect(await promptOf(tab)).toBe(second)
    await expect(tab.locator('#errors')).toBeEmpty()
  }
})

test('an offline write that an erasure takes is told of after a reload', async ({ open }) => {
  const [phone, laptop] = [await open('phone'), await open('laptop')]
  await setOnline(phone, false)
  await press(laptop, 'Erase the city')
  await press(phone, 'State as city', 'Oslo')
  await press(phone, 'Add as to-do', 'pack')
  await reloadOnceStored(phone, 'pack')
  await setOnline(phone, true)
  await expect(phone.getByRole('alert')).toContainText('erased:')
  for (const tab of [phone, laptop]) {
    await expect(tab.locator('#memory')).toHaveText('<memory> todos: ["pack"] </memory>')
    await expect.poll(() => storedBy(tab)).not.toContain('Oslo')
  }
})

test('a server that lost everything gets the memory back from a device', async ({ open, example }) => {
  await press(await open('phone'), 'State as city', 'Lisbon')
  await example.restart()
  await expect((await open('tablet')).locator('#memory')).toContainText('Lisbon')
})
