import { expect } from '@playwright/test'
import { button, open, play, region, row, say, test } from './harness.js'

/** Runs in the page. It names what leaves the screen or its box, and each ordinary word that is split across lines. */
function flaws() {
  const found = []
  const visit = (root) => {
    for (const element of root.querySelectorAll('*')) {
      if (element.shadowRoot) visit(element.shadowRoot)
      const box = element.getBoundingClientRect()
      if (!box.width) continue
      const name = `${element.localName}.${element.getAttribute('class')}`
      if (box.left < 0 || box.right > document.documentElement.clientWidth) found.push(`${name} leaves the screen`)
      const { overflowX, textOverflow } = getComputedStyle(element)
      const isClipped = overflowX !== 'visible' && element.scrollWidth > element.clientWidth + 1
      if (isClipped && textOverflow !== 'ellipsis' && element.localName !== 'input') found.push(`${name} is clipped`)
      for (const node of element.childNodes) {
        if (node.nodeType !== Node.TEXT_NODE) continue
        for (const { 0: word, index } of node.data.matchAll(/(?<!\S)[a-z.]{2,11}(?=,|\s|$)/gi)) {
          const range = new Range()
          range.setStart(node, index)
          range.setEnd(node, index + word.length)
          if (new Set(Array.from(range.getClientRects(), ({ top }) => top)).size > 1) found.push(`"${word}" is split`)
        }
      }
    }
  }
  visit(document.body)
  if (innerWidth >= 1280 && document.documentElement.scrollHeight > innerHeight) found.push('the page scrolls')
  return found
}

for (const width of [320, 390, 768, 1280]) {
  test.describe(`at ${width} px`, () => {
    const isPhone = width < 500
    test.use({ viewport: { width, height: 800 }, isMobile: isPhone, hasTouch: isPhone })

    test('a story plays, and nothing is cut off or split, with long input too', async ({ page, address }) => {
      await open(page, address)
      expect(await page.evaluate(flaws)).toEqual([])
      const [side] = await play(page, 'An offline merge')
      await expect(side).toContainText('5,500')
      await say(page, 'Phone', `My birthday is 4 May. My favourite childhood film is ${'W'.repeat(150)}`)
      await say(page, 'Phone', 'My favourite childhood film is Up')
      await expect(row(page, 'my.favourite childhood film')).toContainText('replaced')
      await button(page, 'my.favourite childhood film').click()
      await region(page, 'Phone').locator('.why').last().click()
      await expect(region(page, 'What it was shown')).toBeVisible()
      for (const tab of ['Phone memory', 'Prompt']) {
        await button(page, tab).click()
        expect(await page.evaluate(flaws)).toEqual([])
      }
    })
  })
}
