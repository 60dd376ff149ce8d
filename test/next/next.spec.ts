import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, test } from '@playwright/test'
import { lastWords, resultsIn, startModel } from '../live/model.js'
import { build, files, library, read, start } from './example.js'

const FACTWEAVE_FILES = ['lib/client.tsx', 'lib/server.ts']

test('two files of at most 40 lines hold all the factweave code, and there is no bundler setting', () => {
  const sources = files().filter((file) => /\.[cm]?[jt]sx?$/.test(file))
  expect(sources.filter((file) => /['"`]factweave['"`/]/.test(read(file))).sort()).toEqual(FACTWEAVE_FILES)
  const lines = FACTWEAVE_FILES.flatMap((file) => read(file).split('\n'))
  expect(lines.filter((line) => !/^\s*(\/\/.*|\/\*.*\*\/)?\s*$/.test(line)).length).toBeLessThanOrEqual(40)
  expect(files().filter((file) => /next\.config|babel/.test(file))).toEqual([])
  expect(JSON.parse(read('package.json')).scripts.build).toBe('next build')
})

test('the lockfile names no registry, and fits any build of the library', () => {
  const { packages } = JSON.parse(read('package-lock.json'))
  expect(Object.values(packages).flatMap(({ resolved }) => resolved ?? [])).toEqual(['file:factweave.tgz'])
  const { integrity, dependencies } = packages['node_modules/factweave']
  expect(integrity).toBeUndefined()
  expect(dependencies, 'Update the lockfile, as the README of the example says').toEqual(library.dependencies)
})

function gate() {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return { opened, open }
}

const say = async (page, text) => {
  await page.getByRole('textbox', { name: 'Message' }).fill(text)
  await press(page, 'Send')
}
const press = (page, name) => page.getByRole('button', { name, exact: true }).click()
const follow = (page, name) => page.getByRole('link', { name, exact: true }).click()
const lastReply = (page) => page.getByRole('article', { name: 'Assistant' }).last()
const conversations = (page) => page.getByRole('navigation').getByRole('link')
const connection = (page) => page.getByLabel('Connection')

/** A PNG of noise, which does not compress. */
async function picture(page, name, side) {
  const base64 = await page.evaluate(
    ([side, noise]) => {
      const canvas = Object.assign(document.createElement('canvas'), { width: side, height: side })
      const pixels = Uint8ClampedArray.from(atob(noise), (character) => character.charCodeAt(0))
      canvas.getContext('2d').putImageData(new ImageData(pixels, side), 0, 0)
      return canvas.toDataURL().split(',')[1]
    },
    [side, randomBytes(side * side * 4).toString('base64')],
  )
  return { name, mimeType: 'image/png', buffer: Buffer.from(base64, 'base64') }
}

test.describe('the production build', () => {
  const [secondWords, never] = [gate(), gate()]
  const contexts = []
  const pageErrors = []
  let work, model, app, buildOutput
  let hasFailed = false

  function answer(request) {
    if (resultsIn(request).length > 0) return 'Noted.'
    const words = lastWords(request)
    if (words.includes('Plan a day')) return ['Start at the castle', secondWords.opened, ', then lunch', never.opened]
    if (words.includes('I am vegan'))
      return { tool: 'remember', input: { key: '', value: 'Eats no animal products', quote: 'I am vegan' } }
    if (words.includes('Fail once') && !hasFailed) {
      hasFailed = true
      return { status: 400 }
    }
    return `You said: ${words}`
  }

  test.beforeAll(async () => {
    test.setTimeout(480_000)
    work = mkdtempSync(join(tmpdir(), 'factweave-next-'))
    model = await startModel(answer, (body) =>
      JSON.stringify(body).includes('Plan a day') ? 'A day in Lisbon' : 'Small talk',
    )
    buildOutput = await build(work)
    app = await start(work, model)
  })

  test.afterEach(() => {
    if (app && test.info().status !== 'passed') console.log(app.output())
  })

  test.afterAll(async () => {
    await Promise.all(contexts.map((context) => context.close()))
    await app?.stop()
    model?.close()
    rmSync(work, { recursive: true, force: true })
  })

  async function signIn(browser, name) {
    const context = await browser.newContext()
    contexts.push(context)
    const page = await context.newPage()
    page.on('pageerror', (error) => pageErrors.push(error.message))
    const sockets = []
    let isOnline = true
    await page.routeWebSocket(/./, (socket) => (isOnline ? sockets.push(socket.connectToServer()) : socket.close()))
    await page.goto(app.url)
    await page.getByLabel('Name').fill(name)
    await press(page, 'Sign in')
    await expect(connection(page)).toHaveText('connected')
    // setOffline leaves an open socket alone.
    async function setOnline(online) {
      isOnline = online
      await context.setOffline(!online)
      if (!online) await Promise.all(sockets.splice(0).map((socket) => socket.close()))
    }
    return Object.assign(page, { setOnline })
  }

  test('two devices share one chat and one memory, which another user cannot see', async ({ browser, request }) => {
    test.setTimeout(120_000)
    expect(buildOutput).toContain('Compiled successfully')
    expect(buildOutput).not.toMatch(/warning/i)
    const [laptop, phone] = await Promise.all([signIn(browser, 'Ana'), signIn(browser, 'ana')])
    const both = (check) => Promise.all([laptop, phone].map(check))

    await test.step('only a signed, httpOnly cookie gets a token', async () => {
      const [cookie] = await laptop.context().cookies()
      expect(cookie).toMatchObject({ name: 'session', httpOnly: true })
      const statusWith = async (value) =>
        (await request.post(`${app.url}/api/token`, { headers: { cookie: `session=${value}` } })).status()
      expect(await statusWith(cookie.value)).toBe(200)
      expect(await statusWith(cookie.value.replace('ana', 'bob'))).toBe(401)
      expect(await statusWith('')).toBe(401)
    })

    await test.step('a reply streams to both', async () => {
      await say(laptop, 'Plan a day in Lisbon')
      await conversations(phone).click()
      await both((page) => expect(lastReply(page)).toHaveText('Start at the castle'))
      secondWords.open()
      await both((page) => expect(lastReply(page)).toHaveText('Start at the castle, then lunch'))
    })

    await test.step('the other device stops it, and the text stays', async () => {
      await press(phone, 'Stop')
      await both((page) =>
        expect(lastReply(page).locator('p')).toHaveText(['Start at the castle, then lunch', 'Stopped']),
      )
      await both((page) => expect(page.getByRole('button', { name: 'Stop' })).toBeHidden())
    })

    await test.step('a reply that failed is retried from the other device', async () => {
      await say(laptop, 'Fail once')
      await both((page) => expect(page.getByRole('log').getByRole('alert')).toHaveText('The reply failed.'))
      await press(phone, 'Retry')
      await both((page) => expect(lastReply(page)).toHaveText('You said: Fail once'))
    })

    // A reply that is stopped gives no title, so this is the first that there can be one.
    await test.step('the title is in both lists', async () => {
      await both((page) => expect(conversations(page)).toHaveText(['A day in Lisbon']))
    })

    await test.step('a small and a large image reach the model and the other device', async () => {
      for (const [name, side, leastBytes] of [
        ['small.png', 64, 1],
        ['large.png', 640, 2 ** 20],
      ]) {
        const file = await picture(laptop, name, side)
        expect(file.buffer.length).toBeGreaterThan(leastBytes)
        await laptop.getByLabel('Attach').setInputFiles(file)
        await say(laptop, `Look at ${name}`)
        await both((page) => expect(lastReply(page)).toContainText(`You said: Look at ${name}`))
        const { content } = model.requests.at(-1).messages.at(-1)
        expect(
          Buffer.from(content.find(({ type }) => type === 'image').source.data, 'base64').equals(file.buffer),
        ).toBe(true)
        await both((page) => expect(page.getByRole('img', { name })).toHaveJSProperty('naturalWidth', side))
      }
      await phone.reload()
      await expect(phone.getByRole('img', { name: 'large.png' })).toHaveJSProperty('naturalWidth', 640)
    })

    await test.step('a new chat that is started offline is answered after reconnecting', async () => {
      await phone.setOnline(false)
      await expect(connection(phone)).not.toHaveText('connected')
      const asked = model.requests.length
      await follow(phone, 'New chat')
      await say(phone, 'Hello from the metro')
      await expect(phone.getByRole('article', { name: 'You' })).toHaveText('Hello from the metro')
      await expect(phone.getByText('Waiting for a connection')).toBeVisible()
      expect(model.requests).toHaveLength(asked)
      await phone.setOnline(true)
      await expect(lastReply(phone)).toHaveText('You said: Hello from the metro')
      await expect(conversations(laptop)).toHaveText(['Small talk', 'A day in Lisbon'])
      await conversations(laptop).first().click()
      await expect(lastReply(laptop)).toHaveText('You said: Hello from the metro')
    })

    const chatUrl = laptop.url()

    await test.step('a memory shows on both memory pages', async () => {
      await say(laptop, 'I am vegan')
      await expect(lastReply(laptop)).toContainText('Noted.')
      await both((page) => follow(page, 'Memory'))
      await both((page) => expect(page.getByRole('listitem')).toContainText(['Eats no animal products']))
    })

    await test.step('another user sees none of it, nor does the model that answers them', async () => {
      const other = await signIn(browser, 'bob')
      await expect(conversations(other)).toHaveCount(0)
      await other.goto(chatUrl)
      await say(other, 'Who is vegan in Lisbon?')
      await expect(other.getByRole('article')).toHaveText([
        'Who is vegan in Lisbon?',
        'You said: Who is vegan in Lisbon?',
      ])
      expect(JSON.stringify(model.requests.at(-1))).not.toMatch(/animal products|I am vegan|castle|metro/)
      await expect(conversations(other)).toHaveText(['Small talk'])
      await follow(other, 'Memory')
      await expect(other.getByText('Nothing is remembered yet.')).toBeVisible()
    })

    await test.step('erasing the memory removes it from both, and from the next request', async () => {
      await press(phone, 'Erase: Eats no animal products')
      await both((page) => expect(page.getByText('Nothing is remembered yet.')).toBeVisible())
      await laptop.goBack()
      await say(laptop, 'What now?')
      await expect(lastReply(laptop)).toHaveText('You said: What now?')
      expect(JSON.stringify(model.requests.at(-1))).not.toContain('animal products')
    })

    await test.step('signing out empties every tab, and a name that is a pattern is turned away', async () => {
      const tab = await phone.context().newPage()
      await tab.goto(chatUrl)
      await expect(lastReply(tab)).toHaveText('You said: What now?')
      await press(phone, 'Sign out')
      await expect(tab.getByText('Your chats were removed')).toBeVisible()
      await phone.getByLabel('Name').fill('a*')
      expect(await phone.context().cookies()).toEqual([])
      await press(phone, 'Sign in')
      await expect(phone.locator('form').getByRole('alert')).toContainText('letters')
    })

    expect(pageErrors).toEqual([])
  })
})
