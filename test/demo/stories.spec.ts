import { expect } from '@playwright/test'
import { button, open, play, region, row, test } from './harness.js'

test.beforeEach(({ page, address }) => open(page, address))

test('the stale tab: the record really loses the allergy, each time, and memory keeps it', async ({ page, demo }) => {
  const [record, ours] = await play(page, 'The stale tab')
  await expect(record).toContainText('peanuts lost')
  await expect(ours.getByRole('definition')).toHaveText(['peanuts', 'Lisbon'])
  const data = { space: new URL(page.url()).searchParams.get('space') }
  expect(await (await page.request.post(`${demo.url}/api/record`, { data })).json()).toEqual({ city: 'Lisbon' })

  await play(page, 'The stale tab')
  await expect(record).toContainText('shellfish lost')
  await expect(ours.getByRole('definition')).toHaveText(['peanuts, shellfish', 'Porto'])
})

test('a guess by the server agent loses to an older statement', async ({ page }) => {
  const [newest, ours] = await play(page, 'A wrong guess')
  await expect(newest).toContainText('eats meat')
  await expect(ours).toContainText('vegetarian')
  await expect(region(page, 'Browser').locator('.message').last()).toContainText('vegetarian curry')
  await expect(row(page, 'diet')).toContainText(/Stated by you on phone\s*beat eats meat/)
  await button(page, 'diet').click()
  await expect(row(page, 'diet')).toContainText(/Guessed by agent on server.*steakhouse/)
})

test('an offline merge keeps both sides, and leaves one conflict to resolve', async ({ page }) => {
  for (const side of await play(page, 'An offline merge'))
    await expect(side.getByRole('definition')).toHaveText(['oat milk, stamps', '5,500', '7 pm or 8 pm: you choose'])
  await expect(page.getByRole('alert')).toHaveCount(2)
  await page.getByRole('button', { name: 'Keep 7 pm' }).click()
  await expect(page.getByRole('alert')).toHaveCount(0)
  await button(page, 'Browser memory').click()
  await expect(row(page, 'dinner').locator('.value')).toHaveText('7 pm')
})

test('a handoff gives the agent a write that has not synced', async ({ page }) => {
  const [plain, handed] = await play(page, 'A handoff')
  await expect(plain).toContainText('Lisbon out of date')
  await expect(handed.getByRole('definition')).toHaveText(['Porto', 'A walk around Porto'])
  await expect(row(page, 'plan')).toContainText(/A walk around Porto.*by agent on server/)
})

test('a long chat keeps the cache across devices, after a spell offline too', async ({ page }) => {
  await play(page, 'The stale tab')
  await page.getByRole('button', { name: 'A long chat' }).click()
  await expect(region(page, 'Memory at the top of the prompt')).toContainText('3 of 11')
  await expect(region(page, 'factweave')).toContainText('11 of 11')
  await expect(region(page, 'Cached prefix')).toContainText('steps: 2200')
  await expect(region(page, 'New bytes')).toContainText(/<memory_changes>\s+steps: 3100/)
  await expect(page.getByRole('figure')).toContainText(/\d+% less over 14 turns/)
  await page.getByRole('button', { name: 'Turn 1:' }).click()
  await expect(region(page, 'New bytes')).toContainText('allergic to peanuts')
  await expect(region(page, 'Cached prefix')).toHaveCount(0)
})

test.describe('on a phone', () => {
  test.use({ viewport: { width: 340, height: 700 }, isMobile: true, hasTouch: true })

  test('a story plays, and nothing is wider than the screen', async ({ page }) => {
    const [side] = await play(page, 'An offline merge')
    await expect(side).toContainText('5,500')
    for (const tab of ['Browser memory', 'Prompt']) {
      await button(page, tab).tap()
      const edges = await page
        .locator('button, input, .message, pre')
        .evaluateAll((all) => all.map((element) => element.getBoundingClientRect().right))
      expect(Math.max(...edges)).toBeLessThanOrEqual(340)
    }
  })
})
