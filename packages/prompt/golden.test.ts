import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { call, chat, device, reply, result, thinking, tools, user } from '../../test/prompt/support.js'
import { seeded } from '../../test/support/random.js'
import { openThread, render, toAnthropic, toGemini, toOpenAI, toOpenAIResponses, toText } from './public.js'

const STORED = new URL('./golden/thread-v1.bin', import.meta.url)
const options = { instructions: 'Be brief.', tools }
const own = [user('Kept by the app'), reply('Yes'), user('Again')]

/** One of each record: messages, an edit, a summary, a snapshot, changes, recall, and a journal of the app's own messages. */
async function history() {
  const memory = device({ random: seeded(1), now: () => 1_750_000_000_000 })
  memory.set('name', 'Ana <a@example.com> 東京')
  memory.set('diet', { b: 1.5, a: null }, { source: 'inferred' })
  const thread = openThread(memory, 'chat')
  await chat(thread, 'One', options)
  await thread.compact({ summarize: () => 'They said hello.', keep: 0 })
  await chat(thread, 'Two', options)
  thread.edit(thread.messages[2].id, [
    { type: 'text', text: 'See' },
    { type: 'attachment', url: 'https://example.com/a.png', mediaType: 'image/png' },
  ])
  await thread.prepare(options)
  thread.append(reply([thinking('Hm'), call('c', { z: 1, a: 2 })]))
  memory.add('todos', 'pack')
  thread.append(result('c', { found: true }))
  await thread.prepare({ ...options, recall: () => [{ id: 'old', text: 'From long ago' }] })
  const other = openThread(memory, 'own')
  await other.prepare({ messages: own.slice(0, 1) })
  memory.increment('steps', 40)
  await other.prepare({ messages: own })
  return memory.changes()
}

test.for(['stored by the first release', 'written now'])('a thread %s gives the pinned requests', async (which) => {
  if (!existsSync(STORED) && !process.env.CI) writeFileSync(STORED, await history())
  const memory = device()
  memory.merge(which === 'written now' ? await history() : readFileSync(STORED))
  const turn = await openThread(memory, 'chat').prepare(options)
  const requests = [toAnthropic, toOpenAI, toOpenAIResponses, toGemini].map((format) => format(turn))
  await expect(`${JSON.stringify(requests, null, 1)}\n`).toMatchFileSnapshot('golden/requests-v1.json')
  const ownTurn = await openThread(memory, 'own').prepare({ messages: own })
  await expect([render(memory.pin()).text, toText(turn), toText(ownTurn)].join('\n----\n')).toMatchFileSnapshot(
    'golden/text-v1.txt',
  )
})
