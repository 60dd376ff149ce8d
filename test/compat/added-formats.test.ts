import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { learn, searchHistory } from 'factweave/agent'
import { loadThread } from 'factweave/prompt'
import { expect, onTestFinished, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { tempDir } from '../support/temp-dir.js'
import { embedder, nextRequest, openPhone, readSpace, schema, start } from './added-formats.js'
import { readJson } from './storages.js'

function copy() {
  const dir = tempDir()
  cpSync(new URL('added/golden/0.2', import.meta.url), dir, { recursive: true })
  return { dir, expected: readJson(join(dir, 'expected.json')) }
}

async function closed(opening) {
  const opened = await opening
  onTestFinished(() => opened.close())
  return opened
}

test("a store of version 0.2 opens whole, with its private context, vectors, learning and a deleted space's mark", async () => {
  const { dir, expected } = copy()
  const server = await closed(start(dir))
  const memory = await closed(server.open({ schema, space: 'u1', history: 'on-demand' }))
  expect(await readSpace(memory)).toEqual(expected.space)
  expect(expected.space).toMatchObject({
    facts: [
      ['memories', ['keep bees']],
      ['steps', 260],
      ['years', 31],
    ],
    proposals: [{ value: 'like figs' }],
    threads: [{ title: 'Garden', live: 'waiting' }, { hasFile: true }],
  })
  const chat = await loadThread(memory, 'chat')
  expect(await nextRequest(chat)).toEqual(expected.request)
  expect(expected.request.join()).toMatch(/Two chargebacks.*Bees and fruit/)

  const asked = []
  await searchHistory(memory, 'honey', { embed: embedder(asked) })
  expect(asked.join()).not.toMatch(/bees|figs|plums/)
  expect(await learn(chat, { generate: () => ({ changes: [] }) })).toMatchObject({ messages: 1 })
  await expect(server.open({ schema, space: 'gone' })).rejects.toThrow(withCode('deleted'))
})

test('a device of version 0.2 that holds part of the history opens offline, and then syncs', async () => {
  const { dir, expected } = copy()
  const server = await closed(start(dir))
  const url = await server.listen({ port: 0 })
  const offline = await openPhone(dir, url, () => new Promise(() => {}))
  offline.disconnect()
  expect(offline.entries()).toEqual(expected.space.facts)
  expect((await loadThread(offline, 'chat')).messages.at(-1).content).toBe('What else?')
  await offline.close()
  const phone = await closed(openPhone(dir, url))
  await phone.sync()
  expect(await readSpace(phone)).toEqual(expected.space)
})
