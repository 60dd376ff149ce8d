import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { chatGptChat, zipOf } from '../support/chat-exports.js'
import { runCli } from '../support/cli.js'
import { readFiles, writeFiles } from '../support/folders.js'
import { factweave } from '../support/in-process-cli.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const MEM0 = 'packages/integrations/transfer/fixtures/mem0.json'
const markdownAt = async (...flags) => (await factweave('export', '--format', 'markdown', ...flags)).stdout

test.each(['mcp', 'sync', 'import', 'export'])('%s --help has an example', async (name) => {
  expect((await factweave(name, '--help')).stdout).toMatch(new RegExp(`Examples:\n  factweave ${name} `))
})

test('import, export and import again, with exit codes for what goes wrong', async () => {
  const [data, files, { url, data: served }] = [tempDir(), tempDir(), await startServer()]
  writeFiles(files, { 'bad.json': '{\n"a": }' })
  const first = await factweave('import', MEM0, '--data', data, '--json')
  expect(JSON.parse(first.stdout)).toMatchObject({ format: 'mem0', found: { facts: 2 }, added: 2 })
  const dry = await factweave('import', MEM0, '--data', join(files, 'new'), '--dry-run')
  expect([dry.stdout, existsSync(join(files, 'new'))]).toEqual([expect.stringContaining('would add 2'), false])
  const bad = await factweave('import', join(files, 'bad.json'), '--data', data)
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringMatching(/Line 2 .* Nothing was imported/) })
  expect(await factweave('sync', MEM0)).toMatchObject({ code: 2, stderr: expect.stringContaining('is a file') })
  const mistaken = await factweave('export', '--data', served)
  expect(mistaken).toMatchObject({ code: 2, stderr: expect.stringContaining('factweave serve') })
  const { stdout } = await factweave('export', '--data', data)
  expect((await runCli(['import', '-', '--url', url], { input: stdout })).code).toBe(0)
  expect(await markdownAt('--url', url)).toContain('喜欢喝茶 _(inferred, 2026-02-14)_')
})

test('conversations go from a zip or a pipe to a folder, a server or both, and only once', async () => {
  const [data, both, files, started] = [tempDir(), tempDir(), tempDir(), await startServer()]
  const { url } = started
  const listOf = (...ids) => JSON.stringify(ids.map((id) => chatGptChat(id, [[`said in ${id}`, '', 'user', 0]])))
  writeFiles(files, {
    'a.zip': zipOf({ 'conversations.json': listOf('a'), 'user.json': '{}' }),
    'b.json': listOf('a', 'b'),
  })
  const run = async (name, ...flags) => (await factweave('import', join(files, name), ...flags)).stdout
  expect(await run('a.zip', '--data', data)).toBe(
    'Read as chatgpt: 1 conversation, 1 message.\nAdded 1; 0 already there.\nwarning: Left out: 1 other file of the export ("user.json").\n',
  )
  expect(await run('b.json', '--data', data, '--dry-run')).toContain('would add 1; 1 already there')
  expect(await run('a.zip', '--data', both, '--url', url)).toContain('Added 1;')
  expect(await markdownAt('--data', both)).toContain('said in a')
  // Long enough to wait in a temporary file.
  const input = listOf('a', 'b').replace(/]$/, `${' '.repeat(33 * 1024 * 1024)}]`)
  const piped = await runCli(['import', '-', '--url', url], { input })
  expect(piped).toMatchObject({
    stdout: expect.stringContaining('Added 1; 1'),
    stderr: expect.stringContaining('100%'),
  })

  await started.server.close()
  writeFiles(files, { 'c.json': listOf('c') })
  const away = await factweave('import', join(files, 'c.json'), '--data', both, '--url', url, '--timeout', '50ms')
  expect(away).toMatchObject({ code: 4, stderr: expect.stringContaining('saved on this machine') })
  await started.restart()
  expect(await run('c.json', '--data', both, '--url', url)).toContain('Added 0; 1')
  expect((await markdownAt('--url', url)).match(/said in ./g).sort()).toEqual(['said in a', 'said in b', 'said in c'])
})

test('conversations that a token may not write are refused', async () => {
  const { url, token } = await startServer({ auth: true })
  const file = 'packages/integrations/transfer/fixtures/claude.json'
  expect((await factweave('import', file, '--url', url, '--token', await token({ threads: false }))).code).toBe(3)
  expect((await factweave('import', file, '--url', url, '--token', await token())).stdout).toContain('Added 8; 0')
})

test('a ~ that no shell expanded is the home folder, and a wrong space does not overwrite a backup', async () => {
  const home = tempDir()
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home)
  await factweave('import', MEM0, '--data', '~/memory')
  const backup = join(home, 'backup.jsonl')
  expect((await factweave('export', backup, '--data', join(home, 'memory'))).code).toBe(0)
  expect((await factweave('export', backup, '--data', join(home, 'memory'), '--space', 'typo')).code).toBe(2)
  expect(readFileSync(backup, 'utf8')).toContain('window seats')
})

test('an import while the server is away is kept, and arrives later', async () => {
  const [data, started] = [tempDir(), await startServer()]
  await started.server.close()
  const away = await factweave('import', MEM0, '--data', data, '--url', started.url, '--timeout', '50ms')
  expect(away).toMatchObject({ code: 4, stderr: expect.stringContaining('saved on this machine') })
  await started.restart()
  expect((await factweave('import', MEM0, '--data', data, '--url', started.url)).stdout).toContain('Added 0')
  expect(await markdownAt('--url', started.url)).toContain('window seats')
})

test("an export goes into a server with auth whole, under its actor's token or a relay's, or not at all", async () => {
  const [data, file, { url, token }] = [tempDir(), join(tempDir(), 'export.jsonl'), await startServer({ auth: true })]
  const at = async (space, grant?) => ['--url', url, '--space', space, '--token', await token(grant)]
  // Written before its actor was known, so the export holds the server's own note of it.
  await factweave('import', MEM0, '--data', data, '--space', 'old')
  await factweave('export', file, '--data', data, ...(await at('old')))
  await factweave('export', file, ...(await at('old')))
  expect(readFileSync(file, 'utf8')).toContain('"binding"')
  for (const [space, grant] of Object.entries({ own: {}, relayed: { actor: 'admin', relay: true, erase: true } })) {
    expect(await factweave('import', file, ...(await at(space, grant)))).toMatchObject({ code: 0, stderr: '' })
    expect((await factweave('import', file, ...(await at(space, grant)))).stdout).toContain('Added 0')
    expect(await markdownAt(...(await at(space)))).toContain('喜欢喝茶 _(inferred, user, 2026-02-14)_')
  }
  const denied = await factweave('import', file, ...(await at('other', { actor: 'guest' })))
  expect(denied).toMatchObject({ code: 3, stdout: '', stderr: expect.stringMatching(/Line \d+ .*"user".*relay/) })
  expect((await factweave('export', ...(await at('other')))).stderr).toContain('is empty')
  const limited = await factweave('import', MEM0, '--source', 'stated', ...(await at('low', { maxSource: 'inferred' })))
  expect(limited.code).toBe(3)
})

test('two folders edited offline converge through a server, and a refused edit stays in its file', async () => {
  const { url, token } = await startServer({ auth: true })
  const [a, b] = [tempDir(), tempDir()]
  const sync = async (dir, grant?) => factweave('sync', dir, '--once', '--url', url, '--token', await token(grant))
  for (const dir of [a, b]) {
    writeFiles(dir, { 'CLAUDE.md': 'one\ntwo\nthree\n' })
    await factweave('sync', dir, '--once')
  }
  for (const dir of [a, b, a]) await sync(dir)
  writeFiles(a, { 'CLAUDE.md': 'ONE\ntwo\nthree\n' })
  writeFiles(b, { 'CLAUDE.md': 'one\ntwo\nTHREE\n', 'skills/x/SKILL.md': 'x' })
  expect((await factweave('sync', a, '--once', '--json')).stdout).toBe('{"type":"stored","path":"CLAUDE.md"}\n')
  for (const dir of [b, a, b]) expect((await sync(dir)).code).toBe(0)
  const expected = { 'CLAUDE.md': 'ONE\ntwo\nTHREE\n', 'skills/x/SKILL.md': 'x' }
  expect([readFiles(a), readFiles(b)]).toEqual([expected, expected])

  writeFiles(a, { 'new.md': 'mine' })
  expect((await sync(a, { maxSource: 'inferred' })).code).toBe(3)
  expect((await sync(a)).stdout).toBe('stored new.md\n')
})

test('a watch follows its folder and the server, and ends well at a signal', async () => {
  const [watched, other, { url }] = [tempDir(), tempDir(), await startServer()]
  writeFiles(watched, { 'a.md': 'one\n' })
  const child = spawn(process.execPath, ['--import', 'tsx', 'packages/cli/main.ts', 'sync', watched, '--url', url])
  onTestFinished(() => void child.kill('SIGKILL'))
  const syncOther = (...flags) =>
    factweave('sync', other, '--once', '--url', url, ...flags).then(() => readFiles(other))
  await once(child.stdout, 'data')
  writeFiles(watched, { 'a.md': 'one\ntwo\n' })
  await expect.poll(syncOther, { interval: 100 }).toEqual({ 'a.md': 'one\ntwo\n' })
  rmSync(join(other, 'a.md'))
  await syncOther('--allow-empty')
  await expect.poll(() => readFiles(watched)).toEqual({})
  child.kill('SIGTERM')
  expect(await once(child, 'close')).toEqual([0, null])
})
