import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { test as base, expect } from '@playwright/test'

const root = fileURLToPath(new URL('../..', import.meta.url))

/** Runs what `npm start` runs, or another script, with only the settings given. The page needs `npm run build` first. */
export function launch(env, script = 'demo/start.ts') {
  const child = spawn(process.execPath, ['--import', 'tsx', script], {
    cwd: root,
    env: { PATH: process.env.PATH, ...env },
  })
  let output = ''
  const exited = once(child, 'close').then(([code]) => code)
  const stop = (signal = 'SIGINT') => child.kill(signal) && exited
  return new Promise((resolve) => {
    const read = (chunk) => {
      output += chunk
      const url = /is at (\S+)\n/.exec(output)?.[1]
      if (url) resolve({ url, stop, output: () => output })
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    exited.then((code) => resolve({ code, stop, output: () => output }))
  })
}

/** Lends a function that starts the demo, always on the same fresh data. */
async function lendStarter(use) {
  const data = mkdtempSync(join(tmpdir(), 'factweave-'))
  const started = []
  await use(async (env = {}) => {
    started.push(await launch({ PORT: '0', FACTWEAVE_DATA: data, ...env }))
    return started.at(-1)
  })
  await Promise.all(started.map(({ stop }) => stop()))
  rmSync(data, { recursive: true, force: true })
}

export const test = base.extend({
  // The stories then play without pauses.
  contextOptions: { reducedMotion: 'reduce' },
  viewport: { width: 1280, height: 800 },
  start: ({ browserName: _ }, use) => lendStarter(use),
  demo: [
    ({ browserName: _ }, use) =>
      lendStarter(async (start) => {
        const demo = await start()
        expect(demo.url, demo.output()).toBeDefined()
        await use(demo)
      }),
    { scope: 'worker' },
  ],
  /** The shared demo, at a space of this test's own. */
  address: ({ demo }, use) => use(`${demo.url}/?space=${randomUUID()}`),
  async context({ context }, use) {
    const uncaught = []
    context.on('weberror', (event) => uncaught.push(event.error().stack))
    await use(context)
    expect(uncaught).toEqual([])
  },
})

export const region = (page, name) => page.getByRole('region', { name, exact: true })
export const button = (page, name) => page.getByRole('button', { name, exact: true })
export const row = (page, key) => page.getByRole('listitem', { name: key, exact: true })
export const flip = (page, device) => region(page, device).getByRole('switch').click()

export async function open(page, address) {
  await page.goto(address)
  await expect(page.locator('.state').first()).toBeVisible()
  await expect(page.locator('.state.away')).toHaveCount(0)
}

export async function send(page, device, text) {
  const field = region(page, device).getByRole('textbox')
  await field.fill(text)
  await field.press('Enter')
}

/** Sends a message, and waits for the whole of its reply. */
export async function say(page, device, text) {
  const chat = region(page, device)
  await send(page, device, text)
  await expect(chat.locator('.message.user').last()).toContainText(text)
  await expect(chat.locator('.message').last().locator('.why')).toBeVisible()
}

/** Plays a story, and gives the two sides of its outcome. */
export async function play(page, title) {
  const choice = button(page, title)
  await choice.click()
  await expect(choice).toHaveAttribute('aria-current', 'true')
  const sides = page.locator('.side')
  await expect(sides).toHaveCount(2)
  return [sides.first(), sides.last()]
}
