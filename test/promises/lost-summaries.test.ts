import { erase } from 'factweave'
import { estimateTokens, openThread, toText } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { bytesOf, call, chat, device, reply, result, user } from '../prompt/support.js'

const WINDOW = 32_000
const options = { contextWindow: WINDOW, filter: (key) => key !== 'hidden' }
const sizeOf = (messages) => estimateTokens(messages.map(({ content }) => JSON.stringify(content)).join(''))

/** A thread that has been compacted four times, under a filter that hides a fact which changes at every turn. */
async function longThread() {
  let now = 0
  const memory = device({ now: () => ++now })
  memory.set('name', 'Ana')
  memory.set('city', 'Ghent')
  const thread = openThread(memory, 'chat')
  for (let index = 0; thread.summaries.length < 4; index++) {
    memory.set('hidden', index)
    thread.append(user(`Turn ${index}. ${'word '.repeat(1000)}`))
    const { pressure } = await thread.prepare(options)
    thread.append(reply([call(`c${index}`)]))
    thread.append(result(`c${index}`, 'word '.repeat(500)))
    thread.append(reply('Done'))
    memory.set('hidden', -index)
    if (pressure.high) await openThread(memory, 'chat').compact({ summarize: () => 'About Ana' })
  }
  thread.append(user('And now?'))
  return { memory, thread }
}

function summarizer(failsAt?) {
  const parts = []
  const summarize = (messages) => {
    if (parts.length === failsAt) throw new Error('The model is down.')
    return `Summary ${parts.push(messages)}`
  }
  return { parts, summarize }
}

function expectRebuilt(parts, turn) {
  expect(parts.length).toBeGreaterThan(2)
  for (const [index, part] of parts.entries()) {
    expect(sizeOf(part)).toBeLessThan(WINDOW)
    expect(part.at(-1).content[0].type).not.toBe('tool-call')
    if (index) expect(part[0].content[0].text).toContain(`Summary ${index}`)
  }
  const ids = [...parts.flat(), ...turn.messages].flatMap(({ id }) => id ?? [])
  expect(ids).toEqual(turn.conversation.map(({ id }) => id))
  expect(turn.tokens.total).toBeLessThan(WINDOW / 2)
}

test('erasing a fact that no turn showed leaves the summaries', async () => {
  const { memory, thread } = await longThread()
  memory.erase('hidden')
  expect(thread.summaries).toHaveLength(4)
  expect((await thread.prepare(options)).tokens.total).toBeLessThan(WINDOW)
})

test('summaries that are lost are rebuilt in parts that fit, and a failure keeps the parts so far', async () => {
  const { memory, thread } = await longThread()
  memory.erase('name')
  expect(bytesOf(memory)).not.toContain('Ana')
  const failing = summarizer(2)
  await expect(thread.compact({ summarize: failing.summarize })).rejects.toThrow('summarize')
  const { parts } = failing
  const summarize = (messages) => `Summary ${parts.push(messages)}`
  await openThread(memory, 'chat').compact({ summarize, contextWindow: WINDOW })
  expectRebuilt(parts, await thread.prepare(options))
  memory.erase('hidden')
  expect(thread.summaries).toHaveLength(parts.length)
  // No turn had shown it since the erasure broke up the snapshot that held it.
  memory.erase('city')
  expect(thread.summaries).toEqual([])
})

test('prepare rebuilds them itself, if it is given the means', async () => {
  const { memory, thread } = await longThread()
  const { parts, summarize } = summarizer()
  await thread.prepare({ ...options, summarize })
  expect(parts).toEqual([])
  memory.erase('name')
  expectRebuilt(parts, await thread.prepare({ ...options, summarize }))
})

test('a message that is larger than the window is a part of its own', async () => {
  const thread = openThread(device(), 'chat')
  for (const text of ['One', 'word '.repeat(500), 'Three']) thread.append(user(text))
  const { parts, summarize } = summarizer()
  await thread.compact({ summarize, keep: 0, contextWindow: 200 })
  expect(parts.map(({ length }) => length)).toEqual([1, 2, 2])
})

test('a hidden fact does take a summary of the message that it came from', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(user('My code is 1234'), { facts: (tx) => tx.set('hidden', 1234) })
  await chat(thread, 'Thanks', options)
  await thread.compact({ summarize: () => 'The code is 1234', keep: 0 })
  erase(memory, { key: 'hidden' })
  expect(toText(await thread.prepare(options))).not.toContain('The code is')
})
