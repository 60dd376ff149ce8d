import { expect } from '@playwright/test'
import { button, open, play, region, row, say, test } from './harness.js'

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

test('the record still loses an allergy when memory holds every one that the story knows', async ({ page }) => {
  await say(page, 'Phone', 'I’m allergic to peanuts, shellfish, sesame, kiwi and celery')
  await expect(row(page, 'allergies')).toContainText('celery')
  const [record, ours] = await play(page, 'The stale tab')
  await expect(record).toContainText('peanuts lost')
  await expect(ours).toContainText('celery, kiwi, peanuts, sesame, shellfish')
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

test('a handoff plays from the longest city that the chat takes', async ({ page }) => {
  await say(page, 'Phone', `I live in ${'x'.repeat(196)}`)
  await expect(row(page, 'city')).toBeVisible()
  const [, handed] = await play(page, 'A handoff')
  await expect(handed).toContainText('A walk around Lisbon')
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
