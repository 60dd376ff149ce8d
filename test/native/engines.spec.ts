import { exec, execFile } from 'node:child_process'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from '@playwright/test'
import { browserBundle, withPortableBuild } from '../support/browser-bundle.js'

const here = fileURLToPath(new URL('.', import.meta.url))
const run = promisify(execFile)
const modified = (path) => statSync(join(here, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
const HERMES = { linux: 'linux64-bin/hermes', darwin: 'osx-bin/hermes', win32: 'win64-bin/hermes.exe' }

async function onHermes() {
  if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
    await promisify(exec)('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { cwd: here })
  }
  return withPortableBuild(async (app) => {
    await run(process.execPath, ['metro-bundle.mjs', app], { cwd: here })
    const hermes = join(here, 'node_modules/hermes-engine-cli', HERMES[process.platform])
    const { stdout } = await run(hermes, ['-w', join(app, 'bundle.js')])
    expect(stdout).toMatch(/^\{/)
    return JSON.parse(stdout)
  })
}

async function onNode() {
  const main = `import { scenario } from './test/native/scenario.js'; console.log(JSON.stringify(await scenario()))`
  const { stdout } = await run(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', main], {
    cwd: join(here, '../..'),
  })
  return JSON.parse(stdout)
}

test.use({ locale: 'tr-TR', timezoneId: 'Pacific/Chatham' })

test('Metro bundles an app with no polyfill, and Hermes, Chromium and Node give the same prompts', async ({ page }) => {
  test.setTimeout(300_000)
  const node = await onNode()
  expect(node.errors).toEqual([])
  expect(node.whole).toContain('city: "東京"')
  expect(node.budgeted.length).toBeLessThan(node.whole.length)
  expect(node.request).toMatch(/Lisboa.*東京/)

  await page.addScriptTag({ content: await browserBundle(new URL('scenario.js', import.meta.url)) })
  expect(JSON.parse(await page.evaluate('app.scenario().then(JSON.stringify)'))).toEqual(node)
  expect(await onHermes()).toEqual(node)
})
