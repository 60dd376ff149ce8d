import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { findPython, PACKAGE, pythonIn } from '../setup/python.mjs'
import { startServer } from '../support/server.js'

const INSTALL_MS = 480_000
const work = mkdtempSync(join(tmpdir(), 'factweave-'))
const repository = join(work, 'repository')
const copy = join(repository, 'packages/python')

/** These would point the commands back at the checkout. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(PYTHONPATH|GIT_(DIR|INDEX_FILE|WORK_TREE))$/.test(name)),
)

const run = async (command: string, args: string[], options = {}) =>
  (await promisify(execFile)(command, args, { cwd: work, env, ...options })).stdout

// Only what git would hold, so that a file which is ignored by mistake is missed.
beforeAll(async () => {
  const files = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: PACKAGE })
  for (const file of files.split('\0'))
    if (file && existsSync(join(PACKAGE, file))) cpSync(join(PACKAGE, file), join(copy, file))
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'].flatMap((one) => [
    '-c',
    one,
  ])
  for (const args of [['init'], ['add', '-A'], [...settings, 'commit', '--no-verify', '-m', 'snapshot']])
    await run('git', args, { cwd: repository })
})

afterAll(() => rmSync(work, { recursive: true, force: true }))

async function buildWheel(python: string) {
  const folder = join(work, 'wheels')
  await run(python, ['-m', 'pip', 'wheel', '--no-deps', '--wheel-dir', folder, copy])
  return join(folder, readdirSync(folder)[0])
}

test.each([
  ['wheel', buildWheel],
  ['git URL', () => `git+${pathToFileURL(repository)}#subdirectory=packages/python`],
])(
  'the Python package installs from a %s, and runs its example',
  { timeout: INSTALL_MS },
  async (source, specifier) => {
    const venv = join(work, `from ${source}`)
    const python = pythonIn(venv)
    await run(findPython(), ['-m', 'venv', venv])
    await run(python, ['-m', 'pip', 'install', '--no-compile', await specifier(python)])
    expect(await run(python, ['-m', 'pip', 'show', '--files', 'factweave'])).toMatch(/factweave[/\\]py\.typed/)

    const { url, token } = await startServer({ auth: true })
    const settings = { FACTWEAVE_URL: url, FACTWEAVE_TOKEN: await token() }
    const output = await run(python, [join(copy, 'examples/quickstart.py')], { env: { ...env, ...settings } })
    expect(output.trimEnd().split(/\r?\n/)).toEqual([
      'City: Lisbon',
      'The model is told of Lisbon: True',
      'user: Where should I eat?',
      'assistant: Try Ramiro.',
    ])
  },
)
