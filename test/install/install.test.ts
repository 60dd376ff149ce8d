import { exec, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import WebSocket from 'ws'
import { lastWords, resultsIn, startModel } from '../live/model.js'

const INSTALL_MS = 480_000
const root = fileURLToPath(new URL('../..', import.meta.url))
const { exports, peerDependenciesMeta } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const work = mkdtempSync(join(tmpdir(), 'factweave-'))
const repository = join(work, 'repository')
let tarball: string

/** `npm test` and git hooks set variables that would point these commands back at the checkout. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_config_(local_)?prefix$|GIT_(DIR|INDEX_FILE|WORK_TREE)$|NODE_(ENV|PATH)$)/i.test(name),
  ),
)

async function run(command: string, cwd: string, more = {}): Promise<string> {
  const { stdout } = await promisify(exec)(command, { cwd, env: { ...env, ...more } }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`)
  })
  return stdout
}

// Builds happen in a copy of the working tree, as other tests may be using the checkout's dist.
beforeAll(async () => {
  const files = (await run('git ls-files -z --cached --others --exclude-standard', root)).split('\0')
  for (const file of files) if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repository, file))
  const settings = '-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false'
  await run(`git init -q && git add -A && git ${settings} commit -q --no-verify -m snapshot`, repository)
  symlinkSync(join(root, 'node_modules'), join(repository, 'node_modules'), 'junction')
  await run('npm pack --pack-destination ..', repository)
  tarball = join(
    work,
    readdirSync(work).find((name) => name.endsWith('.tgz')),
  )
}, INSTALL_MS)

afterAll(() => rmSync(work, { recursive: true, force: true }))

describe.each([
  ['tarball', () => tarball],
  ['git URL', () => `git+${pathToFileURL(repository)}`],
])('installed from a %s', (source, specifier) => {
  const app = join(work, `app from ${source}`)

  beforeAll(async () => {
    mkdirSync(app)
    writeFileSync(join(app, 'package.json'), '{ "private": true }')
    await run(`npm install --prefer-offline --no-audit --no-fund "${specifier()}" zod`, app)
  }, INSTALL_MS)

  it('loads every entry point, unless an optional peer is missing', async () => {
    const names = Object.keys(exports).filter((path) => !path.endsWith('.json'))
    const program = `for (const path of ${JSON.stringify(names)}) {
      await import('factweave' + path.slice(1)).catch((error) => console.log(error.message))
    }`
    writeFileSync(join(app, 'entries.mjs'), program)
    const isPeer = (line) => Object.keys(peerDependenciesMeta).some((peer) => line.includes(`package '${peer}'`))
    expect((await run('node entries.mjs', app)).split('\n').filter((line) => line && !isPeer(line))).toEqual([])
  })

  it('starts `factweave serve`', async () => {
    const command = join(app, 'node_modules/.bin/factweave')
    const flags = ['serve', '--port', '0', '--data', 'data', '--no-auth']
    const server = spawn(command, flags, { cwd: app, env, stdio: ['ignore', 'pipe', 'ignore'] })
    onTestFinished(() => void server.kill('SIGKILL'))
    const exited = once(server, 'exit')
    const [url] = await Promise.race([once(createInterface(server.stdout), 'line'), exited])
    expect(url).toMatch(/^ws:\/\/127\.0\.0\.1:\d+/)
    const socket = new WebSocket(`${url}/u1`)
    await once(socket, 'open')
    socket.close()
    server.kill('SIGTERM')
    expect(await exited).toEqual([0, null])
  })

  it("runs the README's chat", { timeout: INSTALL_MS }, async () => {
    const readme = readFileSync(join(root, 'README.md'), 'utf8').replaceAll('\r\n', '\n')
    const [, packages, program] = /`npm install factweave (.*?)`.*?^```js\n(.*?)^```$/ms.exec(readme)
    await run(`npm install --prefer-offline --no-audit --no-fund ${packages}`, app)
    writeFileSync(join(app, 'chat.mjs'), program)
    const model = await startModel((body) => {
      if (resultsIn(body).length) return 'Noted.'
      if (!lastWords(body).includes('peanuts'))
        return /allergies: \[.?"peanuts/.test(JSON.stringify(body)) ? 'Olives.' : 'Peanuts.'
      return { tool: 'remember', input: { key: 'allergies', value: 'peanuts', quote: 'allergic to peanuts' } }
    })
    onTestFinished(model.close)
    const provider = { ANTHROPIC_BASE_URL: model.baseURL, ANTHROPIC_API_KEY: model.apiKey, NO_COLOR: '1' }
    expect(await run('node chat.mjs', app, provider)).toBe("Noted.\nOlives.\n[ 'peanuts' ]\n")
  })
})

it('passes publint', async () => {
  expect(await run(`npx publint run --strict "${tarball}"`, root)).toMatch(/All good/)
})

it('has types that are right for ESM and for bundlers', { timeout: INSTALL_MS }, async () => {
  await expect(run(`npx attw --profile esm-only "${tarball}"`, root)).resolves.toContain('factweave/server')
})
