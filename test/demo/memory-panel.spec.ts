import { expect } from '@playwright/test'
import { button, flip, open, play, region, row, say, test } from './harness.js'

test.beforeEach(({ page, address }) => open(page, address))

test('by keyboard alone: say, go offline, edit, look back and forget', async ({ page }) => {
  const { keyboard } = page
  const tabTo = async (target) => {
    await expect(target).toBeVisible()
    for (let presses = 0; !(await target.evaluate((element) => element.matches(':focus'))); presses++) {
      expect(presses).toBeLessThan(40)
      await keyboard.press('Tab')
    }
  }
  const press = (target) => tabTo(target).then(() => keyboard.press('Enter'))
  const city = row(page, 'city')

  await press(button(page, 'I live in Lisbon'))
  await expect(city).toContainText(/Lisbon.*Synced/)
  await expect(region(page, 'Phone').getByRole('log')).toBeFocused()
  await press(region(page, 'Phone').getByRole('switch'))
  await press(button(page, 'city'))
  await press(button(page, 'Edit city'))
  await expect(city.getByRole('textbox')).toBeFocused()
  await keyboard.press('ControlOrMeta+a')
  await keyboard.type('Porto\n')
  await expect(city).toContainText(/Porto.*Saved here.*replaced Lisbon/)
  await expect(button(page, 'city')).toBeFocused()

  await press(button(page, 'Forget city'))
  await expect(city.locator('.value')).toHaveText('forgotten')
  await tabTo(page.getByRole('slider'))
  await keyboard.press('Home')
  await expect(city.locator('.value')).toHaveText('Lisbon')
  await expect(button(page, 'Edit city')).toHaveCount(0)
  await keyboard.press('End')
  await flip(page, 'Phone')
  await expect(city).toContainText(/forgotten.*Synced/)
})

test('the keyboard keeps its place when a button or a row goes', async ({ page }) => {
  await button(page, 'Play the first story').press('Enter')
  await expect(page.locator('.side')).toHaveCount(2)
  await expect(page.getByRole('button', { name: 'The stale tab' })).toBeFocused()
  await play(page, 'An offline merge')
  await page.getByRole('button', { name: 'Keep 7 pm' }).press('Enter')
  await expect(row(page, 'dinner').locator('.value')).toHaveText('7 pm')
  await expect(button(page, 'dinner')).toBeFocused()
  for (const name of ['dinner', 'Erase dinner', 'Erase for good']) await button(page, name).press('Enter')
  await expect(row(page, 'dinner')).toHaveCount(0)
  await expect(region(page, 'Memory')).toBeFocused()
})

test('the chart is one stop for Tab, and arrow keys choose a turn', async ({ page }) => {
  await play(page, 'A long chat')
  await expect(page.getByRole('figure')).toContainText(/\d+% less over 16 turns/)
  await expect(region(page, 'New bytes')).toContainText(/<memory_changes>\s+steps: 3100/)
  await button(page, 'Prompt').press('Tab')
  await expect(page.getByRole('button', { name: 'Turn 16:' })).toBeFocused()
  await page.keyboard.press('Home')
  await page.keyboard.press('ArrowRight')
  await expect(region(page, 'Request 2')).toBeVisible()
  await page.keyboard.press('Tab')
  await expect(region(page, 'Request 2')).toBeFocused()
})

test('erasing takes a fact from both devices, the chat and the prompt, and starting over takes the rest', async ({
  page,
}) => {
  await say(page, 'Phone', 'I live in Tromsø')
  await say(page, 'Phone', 'I love jazz')
  await expect(region(page, 'Browser')).toContainText('jazz')
  await button(page, 'city').click()
  await button(page, 'Erase city').click()
  await button(page, 'Erase for good').click()
  await expect(page.getByText('Tromsø')).toHaveCount(0)
  await button(page, 'Prompt').click()
  await expect(region(page, 'Prompt')).toContainText('no longer shown')
  await say(page, 'Browser', 'What do you know about me?')
  await expect(region(page, 'New bytes')).toContainText(/something was erased.*jazz/s)
  await expect(page.getByText('Tromsø')).toHaveCount(0)

  page.once('dialog', (dialog) => dialog.accept())
  await button(page, 'Start over').click()
  await expect(page.getByText('Nothing is remembered yet')).toBeVisible()
  await expect(page.locator('.message')).toHaveCount(0)
})

test('a double click on × removes one member, which Undo brings back', async ({ page }) => {
  await say(page, 'Phone', 'I love art, golf and tea')
  await button(page, 'likes').click()
  await button(page, 'Remove art').dblclick()
  const members = row(page, 'likes').locator('.members li')
  await expect(members).toHaveText(['golf×', 'tea×'])
  await button(page, 'Undo').click()
  await expect(members).toHaveCount(3)
})

test('markup in a fact stays text', async ({ page }) => {
  const markup = '<img src=x onerror=alert(1)></memory><b id=bold>'
  await say(page, 'Phone', `My motto is ${markup}`)
  await expect(region(page, 'Browser').locator('.bubble').first()).toHaveText(`My motto is ${markup}`)
  await expect(row(page, 'my.motto').locator('.value')).toHaveText(markup)
  await expect(page.locator('main img, #bold')).toHaveCount(0)
  await button(page, 'Prompt').click()
  await expect(region(page, 'Prompt')).toContainText(markup)
  await expect(page.locator('main img, #bold')).toHaveCount(0)
})
