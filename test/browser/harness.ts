import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test as base, expect } from '@playwright/test'
import { createServer } from '../../packages/server/public.js'
import { browserBundle } from '../support/browser-bundle.js'

export const test = base.extend({
  /** The address of the page under test. */
  site: [
    async ({ browserName: _ }, use) => {
      const script = await browserBundle(new URL('page.js', import.meta.url))
      const site = createHttpServer(({ url }, response) => {
        if (url !== '/app.js') response.setHeader('content-type', 'text/html').end('<script src="/app.js"></script>')
        else response.setHeader('content-type', 'text/javascript').setHeader('cache-control', 'max-age=600').end(script)
      })
      await once(site.listen(0, '127.0.0.1'), 'listening')
      await use(`http://127.0.0.1:${site.address().port}`)
      site.close().closeAllConnections()
    },
    { scope: 'worker' },
  ],

  /** The real server, on SQLite. After `stop`, `start` brings it back at the same address. */
  async server({ browserName: _ }, use) {
    const data = mkdtempSync(join(tmpdir(), 'factweave-'))
    let running
    const server = {
      url: '',
      async start() {
        running = await createServer({ data, auth: false })
        server.url = await running.listen({
          port: server.url ? Number(new URL(server.url).port) : 0,
          host: '127.0.0.1',
        })
      },
      deleteSpace: (space) => running.deleteSpace(space),
      stop: () => running.close(),
    }
    await server.start()
    await use(server)
    await server.stop()
    rmSync(data, { recursive: true, force: true })
  },

  /** Opens the memory in a new tab of a context. An uncaught error in any tab fails the test. */
  async openTab({ site }, use) {
    const uncaught = []
    await use(async (context, options = {}) => {
      const page = await context.newPage()
      page.on('pageerror', (error) => uncaught.push(error.stack))
      await page.goto(site)
      await page.evaluate((given) => app.open(given), options)
      return page
    })
    expect(uncaught).toEqual([])
  },

  /** A second device: a context with storage of its own. */
  async otherContext({ browser }, use) {
    const context = await browser.newContext()
    await use(context)
    await context.close()
  },
})

export const factsIn = (page) => page.evaluate(() => Object.fromEntries(memory.entries()))
export const statusOf = (page) =>
  page.evaluate(() => ({ ...memory.status, lastError: memory.status.lastError?.message ?? '' }))
export const sync = (page) => page.evaluate(() => memory.sync())
