// A space that holds every format which version 0.2 added. To write a new set: `npx tsx test/compat/added-formats.ts <folder>`.
import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { learn, proposals, searchHistory } from 'factweave/agent'
import { loadFile, loadThread, loadThreads, startReply } from 'factweave/prompt'
import { createServer } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { z } from 'zod'
import { seal } from '../../packages/core/index.js'
import { manyWriters } from '../support/many-writers.js'
import { today } from './builds.js'
import { requestOf } from './reading.js'
import { writeJson } from './storages.js'

export const schema = defineSchema({
  years: fact(z.number(), { was: { key: 'age', as: fact(z.string()), up: Number, down: String } }),
  memories: set(z.string()),
  steps: counter(),
})

/** Just too large for one record. */
export const FILE = 'data:text/plain;base64,'.padEnd(1_100_023, 'QUJD')
const SECTIONS = [{ name: 'risk', text: 'Two chargebacks', private: true }]

/** It notes what it is asked for. */
export function embedder(asked = []) {
  const embed = (texts) => texts.map((text) => [asked.push(text) && text.length, text.charCodeAt(0), 1])
  return Object.assign(embed, { model: 'lengths' })
}

export const start = (dir) => createServer({ data: join(dir, 'server'), auth: false })
export const openPhone = (dir, url, auth = undefined) =>
  openMemory({
    schema,
    space: 'u1',
    url,
    auth,
    source: 'stated',
    storage: fileStorage(join(dir, 'phone')),
    history: 'on-demand',
  })
export const nextRequest = async (thread) => requestOf(today, await thread.prepare({ sections: SECTIONS, dates: true }))

export async function readSpace(memory) {
  const threads = []
  for (const { id, title, pinned } of (await loadThreads(memory)).threads) {
    const thread = await loadThread(memory, id)
    const parts = thread.messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content))
    const files = await Promise.all(parts.filter(({ file }) => file).map((part) => loadFile(memory, part)))
    const said = thread.messages.slice(-3).map(({ role, content, stopped }) => ({ role, content, stopped }))
    threads.push({ id, title, pinned, said, live: thread.live?.status, hasFile: files[0]?.url === FILE })
  }
  return JSON.parse(JSON.stringify({ facts: memory.entries(), proposals: proposals(memory), threads }))
}

async function capture(dir) {
  if (existsSync(dir)) throw new Error(`${dir} exists, and golden files are never rewritten. Give a new name.`)
  mkdirSync(dir, { recursive: true })
  const server = await start(dir)
  const url = await server.listen({ port: 0 })
  await (await server.open({ schema, space: 'gone', source: 'stated' })).set('years', 1).synced()
  await server.deleteSpace('gone')
  const memory = await server.open({ schema, space: 'u1', source: 'stated' })
  // Enough writers for a baseline.
  memory.merge(seal(manyWriters(260)))
  memory.set('years', 31)

  const chat = await loadThread(memory, 'chat')
  for (const text of ['I keep bees', 'I like figs', 'And plums']) {
    await chat.ask(text).receipt.synced()
    const reply = await startReply(chat)
    await nextRequest(chat)
    await reply.finish({ role: 'assistant', content: 'Noted.' })
  }
  await chat.compact({ summarize: () => 'Bees and fruit.', keep: 2 })
  chat.setInfo({ title: 'Garden', pinned: true })
  const changes = ['keep bees', 'like figs'].map((quote) => ({ action: 'add', quote, value: quote }))
  await learn(chat, { generate: () => ({ changes }), review: ({ value }) => value === 'keep bees' || 'confirm' })
  chat.ask('What else?')
  const request = await nextRequest(chat)

  const other = await loadThread(memory, 'other')
  other.ask([{ type: 'attachment', mediaType: 'text/plain', url: FILE }])
  other.stop()
  await searchHistory(memory, 'bees', { embed: embedder() })
  await memory.sync()

  const phone = await openPhone(dir, url)
  await phone.sync()
  await loadThread(phone, 'chat')
  await phone.close()
  writeJson(join(dir, 'expected.json'), { request, space: await readSpace(memory) })
  await memory.close()
  await server.close()
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await capture(process.argv[2])
