import 'fake-indexeddb/auto'
import { readFileSync } from 'node:fs'
import * as main from 'factweave'
import { listThreads, openThread } from 'factweave/prompt'
import * as indexedDb from 'factweave/storage/indexeddb'
import ts from 'typescript'
import { expect, it, vi } from 'vitest'
import { factweave } from '../support/in-process-cli.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { earlier, schema } from './support.js'

const guide = readFileSync(new URL('../../docs/guides/delete-a-user.md', import.meta.url), 'utf8')
const MODULES = { factweave: main, 'factweave/storage/indexeddb': indexedDb }
const AsyncFunction = (async () => {}).constructor

it('runs every example of the guide, in order', async () => {
  const { server, url, data, token, errors } = await startServer({ auth: true })
  const blocks = Array.from(guide.matchAll(/^```(ts|sh)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }))
  const given = {
    server,
    url,
    schema,
    api: url.replace('ws', 'http'),
    adminToken: '',
    getToken: () => token(),
    showGoodbye: vi.fn(),
    deleteFiles: vi.fn(),
    console: { log: vi.fn(), warn: vi.fn(), error: vi.fn() },
    require: (name) => MODULES[name],
    exports: {},
  }
  /** `given` holds what the examples only declare. */
  async function runNext() {
    const { language, code } = blocks.shift()
    if (language === 'ts') {
      const { outputText } = ts.transpileModule(code, { compilerOptions: { module: 'commonjs', target: 'es2022' } })
      return new AsyncFunction(...Object.keys(given), outputText)(...Object.values(given))
    }
    const { code: exitCode, stdout } = await factweave(...code.trim().replace('./data', data).split(' ').slice(2))
    expect(exitCode).toBe(0)
    return stdout
  }
  async function talk(space, content = 'Hello') {
    const memory = await server.open({ schema, space })
    openThread(memory, 'chat').append({ role: 'user', content })
    await memory.sync()
    return memory
  }

  for (const _ of ['in code', 'over HTTP', 'on the command line']) {
    await server.reopenSpace('u1')
    await talk('u1')
    given.adminToken = await token({ admin: true })
    await runNext()
    await expect(talk('u1')).rejects.toThrow(withCode('deleted'))
  }

  await runNext()
  await expect.poll(() => given.showGoodbye).toHaveBeenCalledOnce()
  expect(await indexedDB.databases()).toEqual([])

  for (const _ of ['in code', 'on the command line']) {
    await server.deleteSpace('u1')
    await runNext()
    expect(listThreads(await server.open({ schema, space: 'u1' }))).toEqual([])
  }

  const photo = 'https://files.example/photo.png'
  const memory = await earlier(100 * 86_400_000, () =>
    talk('u2', [{ type: 'attachment', mediaType: 'image/png', url: photo }]),
  )
  await runNext()
  expect(given.console.log.mock.calls).toEqual([['u2', { message: 1 }]])
  expect(await runNext()).toContain('u2: 1 message')
  expect(listThreads(memory)).toHaveLength(1)
  await runNext()
  await expect.poll(() => given.deleteFiles.mock.calls).toEqual([[[photo]]])
  expect([listThreads(memory), blocks, errors]).toEqual([[], [], []])
})
