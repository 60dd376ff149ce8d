import { strictEqual } from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { chromium } from '@playwright/test'
import config from '../../../playwright.config.js'
import { browserBundle } from '../../support/browser-bundle.js'
import { outsideData } from '../../support/outside-data.js'
import { syntheticTimeline } from '../cache/timelines.js'
import { comparison, medians } from '../figures.mjs'

/** At twenty sessions a day, as many sessions and messages as the quarterly timeline has. */
const GENERATED_DAYS = 100

function loadQuarter() {
  const file = outsideData('timelines/quarterly.academic_researcher.json')
  if (file) return { name: 'the quarterly timeline', sessions: JSON.parse(readFileSync(file, 'utf8')).sessions }
  return { name: 'a generated quarter', sessions: syntheticTimeline(GENERATED_DAYS).sessions }
}

async function measure(browser, url: string) {
  const { name, sessions } = loadQuarter()
  const count = sessions.reduce((sum, { messages }) => sum + messages.length, 0)
  const context = await browser.newContext()
  const inNewTab = async (run, argument) => {
    const page = await context.newPage()
    await page.goto(url)
    return page.evaluate(run, argument).finally(() => page.close())
  }
  const megabytes = await inNewTab((json) => app.fill(JSON.parse(json)), JSON.stringify(sessions))
  let starts = 0
  const results = await medians(['factweave'], 3, async () => {
    const { times, messages } = await inNewTab((id) => app.start(id), `new-${starts}`)
    strictEqual(messages, count + starts++)
    return times
  })
  const size = `${name}: ${count.toLocaleString('en-US')} messages in ${sessions.length.toLocaleString('en-US')} threads, MB`
  return [
    comparison(size, { factweave: { megabytes } }, 'megabytes'),
    ...Object.keys(results.factweave).map((step) => comparison(`${step}, ms`, results, step)),
  ]
}

/** A quarter's conversations, opened in a new tab each time. Times are by the clock, as a user waits for the disk too. */
export async function openInChromium() {
  const script = await browserBundle(new URL('page.js', import.meta.url))
  const site = createServer(({ url }, response) => {
    if (url === '/app.js') response.setHeader('content-type', 'text/javascript; charset=utf-8').end(script)
    else response.setHeader('content-type', 'text/html').end('<script src="/app.js"></script>')
  })
  const browser = await chromium.launch(config.use.launchOptions)
  try {
    await once(site.listen(0, '127.0.0.1'), 'listening')
    return await measure(browser, `http://127.0.0.1:${site.address().port}`)
  } finally {
    await browser.close()
    site.close()
  }
}
