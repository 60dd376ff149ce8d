import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { createProgram } from '../../packages/cli/program.js'
import { runCli } from '../support/cli.js'
import { readFiles, writeFiles } from '../support/folders.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const MEM0 = 'packages/integrations/transfer/fixtures/mem0.json'

test.each(['mcp', 'sync', 'import', 'export'])('%s --help has an example', (name) => {
  let help = ''
  const command = createProgram().commands.find((one) => one.name() === name)
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp()
  expect(help).toMatch(new RegExp(`Examples:\n  factweave ${name} `))
})

test('import, export and import again, with exit codes for what goes wrong', async () => {
  const [data, unmade, { url, data: served }] = [tempDir(), join(tempDir(), 'new'), await startServer()]
  const [first, dry, bad, mistaken] = await Promise.all([
    runCli(['import', MEM0, '--data', data, '--json']),
    runCli(['import', MEM0, '--data', unmade, '--dry-run']),
    runCli(['import', '-', '--data', data], { input: '{\n"a": }' }),
    runCli(['export', '--data', served]),
  ])
  expect(JSON.parse(first.stdout)).toMatchObject({ format: 'mem0', found: { facts: 2 }, added: 2 })
  expect([dry.stdout, existsSync(unmade)]).toEqual([expect.stringContaining('would add 2'), false])
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringMatching(/Line 2 .* Nothing was imported/) })
  expect(mistaken).toMatchObject({ code: 2, stderr: expect.stringContaining('factweave serve') })
  const { stdout } = await runCli(['export', '--data', data])
  expect((await runCli(['import', '-', '--url', url], { input: stdout })).code).toBe(0)
  expect((await runCli(['export', '--url', url, '--format', 'markdown'])).stdout).toContain(
    '喜欢喝茶 _(inferred, 2026-02-14)_',
  )
})

test('two folders edited offline converge through a server, and a refused edit stays in its file', async () => {
  const { url, token } = await startServer({ auth: true })
  const [a, b] = [tempDir(), tempDir()]
  const sync = async (dir, grant?) => runCli(['sync', dir, '--once', '--url', url, '--token', await token(grant)])
  for (const dir of [a, b]) writeFiles(dir, { 'CLAUDE.md': 'one\ntwo\nthree\n' })
  await Promise.all([sync(a), sync(b)])
  writeFiles(a, { 'CLAUDE.md': 'ONE\ntwo\nthree\n' })
  writeFiles(b, { 'CLAUDE.md': 'one\ntwo\nTHREE\n', 'skills/x/SKILL.md': 'x' })
  expect((await runCli(['sync', a, '--once', '--json'])).stdout).toBe('{"type":"stored","path":"CLAUDE.md"}\n')
  for (const dir of [b, a, b]) expect((await sync(dir)).code).toBe(0)
  const expected = { 'CLAUDE.md': 'ONE\ntwo\nTHREE\n', 'skills/x/SKILL.md': 'x' }
  expect([readFiles(a), readFiles(b)]).toEqual([expected, expected])

  writeFiles(a, { 'new.md': 'mine' })
  expect((await sync(a, { maxSource: 'inferred' })).code).toBe(3)
  expect((await sync(a)).stdout).toBe('stored new.md\n')
})
