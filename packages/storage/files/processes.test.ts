import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { expect, it, onTestFinished } from 'vitest'
import { withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { bytesOf, openHandle } from '../../../test/support/storage-contract.js'
import { tempDir } from '../../../test/support/temp-dir.js'
import { fileStorage } from '../file.js'

const WRITER = fileURLToPath(new URL('../../../test/support/file-writer.ts', import.meta.url))

function start(...parameters) {
  const child = spawn(process.execPath, ['--import', 'tsx', WRITER, ...parameters], { stdio: ['ignore', 'pipe', 2] })
  const lines = []
  createInterface(child.stdout).on('line', (line) => lines.push(line))
  const closed = once(child, 'close')
  const kill = async () => {
    child.kill('SIGKILL')
    return (await closed)[1]
  }
  onTestFinished(kill)
  return { lines, kill }
}

it('loses nothing saved when processes that append and compact together are killed', async () => {
  const dir = join(tempDir(), 'made', 'by', 'whoever-is-first')
  const random = seeded(1)
  const saved = []
  const lane = async (name) => {
    for (let round = 0; round < 3; round++) {
      const { lines, kill } = start('write', dir, `${name}${round}`)
      await expect.poll(() => lines.length).toBeGreaterThan(12)
      await sleep(random.int(20))
      expect(await kill()).toBe('SIGKILL')
      saved.push(...lines)
    }
  }
  await Promise.all(['a', 'b', 'c'].map(lane))
  const reader = openHandle(fileStorage(dir))
  const stored = new Set((await reader.texts()).flatMap((text) => text.trim().split(' ')))
  expect(saved.filter((item) => !stored.has(item))).toEqual([])
  expect(reader.damaged).not.toHaveBeenCalled()
})

it('never takes the lock from a stalled process, and has it as soon as that is killed', async () => {
  const dir = tempDir()
  const handle = openHandle(fileStorage(dir, { timeoutMs: 50 }))
  await handle.append(bytesOf('one'))
  const holder = start('hold', dir)
  await expect.poll(() => holder.lines).toEqual(['holding'])
  await expect(handle.append(bytesOf('two'))).rejects.toThrow(withCode('storage_failed', /another process holds/))
  await holder.kill()
  await handle.append(bytesOf('two'))
  expect(await openHandle(fileStorage(dir)).texts()).toEqual(['one', 'two'])
})

it('hears of the writes of a busy process, and gets its turn to read them', async () => {
  const dir = tempDir()
  const handle = openHandle(fileStorage(dir))
  await handle.read()
  start('write', dir, 'a')
  await expect.poll(() => handle.changed).toHaveBeenCalled()
  expect((await handle.texts()).join()).toContain('a.1')
})
