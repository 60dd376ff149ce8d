import { execFileSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { openMemory } from 'factweave'
import { expect, test } from 'vitest'
import { tempDir } from '../support/temp-dir.js'
import { importReleased, RELEASED_COMMIT, releasedFolder } from './released.js'

function emptyRepository(origin?: string): string {
  const dir = tempDir()
  execFileSync('git', ['init', '--quiet'], { cwd: dir, stdio: 'pipe' })
  if (origin) execFileSync('git', ['remote', 'add', 'origin', origin], { cwd: dir })
  return dir
}

test("the release's entry points and internals load, apart from today's", async () => {
  const released = await importReleased('factweave')
  expect(released.openMemory).toBeTypeOf('function')
  expect(released.openMemory).not.toBe(openMemory)
  expect((await importReleased('packages/core/index.js')).defineSchema).toBe(released.defineSchema)
  expect((await importReleased('packages/client/open-memory.js')).openMemoryOn).toBeTypeOf('function')
  await expect(importReleased('factweave/nothing')).rejects.toThrow('no module "factweave/nothing"')
})

test('a clone that lacks the commit fetches it from origin', () => {
  const origin = pathToFileURL(fileURLToPath(new URL('../..', import.meta.url))).href
  releasedFolder()
  const folder = releasedFolder(emptyRepository(origin))
  expect(readdirSync(folder)).toEqual(['dist', 'package.json'])
  expect(readdirSync(dirname(folder))).toEqual([RELEASED_COMMIT])
})

test('a clone that cannot fetch the commit says what to do', () => {
  expect(() => releasedFolder(emptyRepository())).toThrow('git fetch --unshallow')
})
