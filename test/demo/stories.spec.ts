// What each story finds is tested without a browser, in demo/page/stories.
import { expect } from '@playwright/test'
import { button, open, play, region, row, say, test } from './harness.js'

test.beforeEach(({ page, address }) => open(page, address))

test('a story plays in a space of its own, and leaves your facts as they were', async ({ page }) => {
  await say(page, 'Phone', 'I’m Maria and I live in Oslo')
  const [record, ours] = await play(page, 'The stale tab')
  await expect(record).toContainText('peanuts lost')
  await expect(ours.getByRole('definition')).toHaveText(['peanuts', 'Lisbon'])
  await expect(row(page, 'name')).toHaveCount(0)

  await button(page, 'Your chat').click()
  await expect(row(page, 'city').locator('.value')).toHaveText('Oslo')
  await expect(row(page, 'allergies')).toHaveCount(0)
  await expect(region(page, 'Browser').locator('.message')).toHaveCount(2)
})

test('a story has the controls until it ends, and another can be chosen meanwhile', async ({ page }) => {
  await button(page, 'A lasting reply').click()
  await expect(region(page, 'Browser')).toContainText('This tab is closed')
  const phone = region(page, 'Phone')
  await expect(phone).toContainText('Writing (worker')
  for (const control of [phone.getByRole('switch'), phone.getByRole('textbox'), button(phone, 'Stop')])
    await expect(control).toBeDisabled()
  await expect(page.locator('.pane:visible')).toHaveAttribute('inert')

  await play(page, 'A handoff')
  await expect(row(page, 'plan')).toContainText('A walk around Porto')
  for (const name of ['city', 'Erase city', 'Erase for good']) await button(page, name).press('Enter')
  await expect(row(page, 'plan')).toHaveCount(0)
  await expect(page.getByText(/Porto|Lisbon/).filter({ visible: true })).toHaveCount(0)
})
