import { setTimeout as sleep } from 'node:timers/promises'
import { erase, refusedWrites } from 'factweave'
import { note } from 'factweave/agent'
import { openThread, subjectOf, toText } from 'factweave/prompt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { importReleased } from '../compat/released.js'
import { bytesOf, call, chat, contents, reply, schema, user } from '../prompt/support.js'
import { exchange, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device as client, syncAll } from '../sync/devices.js'

const evidence = { thread: 'source', messages: ['1'], quote: 'I moved' }
const move = (memory) => memory.set('city', 'Zanzibar', { evidence })

/** Another thread shows the fact in its journal, and a summary repeats it. */
async function repeat(memory, name = 'other') {
  const thread = openThread(memory, name)
  expect(toText(await chat(thread, 'Hello'))).toContain('Zanzibar')
  await thread.compact({ summarize: () => 'Lives in Zanzibar', keep: 0 })
}

async function expectForgotten(...memories) {
  for (const memory of memories) {
    expect(bytesOf(memory)).not.toContain('Zanzibar')
    expect(contents(openThread(memory, 'other'))).toEqual(['Hello', 'Re: Hello'])
  }
  expect(toText(await chat(openThread(memories.at(-1), 'other'), 'Again'))).not.toContain('Zanzibar')
}

async function setUp(grant = { erase: true }) {
  const { url, token } = await startServer({ auth: true })
  const open = async (rights = { erase: true }) => {
    const memory = await client({ url, schema, auth: await token(rights) })
    await memory.sync()
    return memory
  }
  const [eraser, writer] = [await open(), await open(grant)]
  openThread(writer, 'source').append(user('I moved', '1'))
  await syncAll(writer, eraser)
  return { eraser, writer, open }
}

describe.each([{ thread: 'source' }, { thread: 'source', message: '1' }])('erasing %j with citingFacts', (target) => {
  const forget = (memory) => erase(memory, target, { citingFacts: true }).receipt

  test('takes what repeats a fact that only the server had, though its writer is gone', async () => {
    const { eraser, writer, open } = await setUp()
    eraser.disconnect()
    move(writer)
    await repeat(writer)
    await writer.sync()
    await writer.close()
    forget(eraser)
    eraser.connect()
    await eraser.sync()
    await expectForgotten(eraser, await open())
  })

  test.for([true, false])('and a fact that never left its device (which may erase: %s)', async (mayErase) => {
    const { eraser, writer, open } = await setUp({ erase: mayErase })
    writer.disconnect()
    move(writer)
    await repeat(writer)
    await forget(eraser).synced()
    writer.connect()
    await syncAll(writer, eraser)
    await expectForgotten(eraser, writer, await open())
    expect([writer.errors, await refusedWrites(writer)]).toEqual([[withCode('erased')], []])
  })

  test('and what a third device made of it offline', async () => {
    const { eraser, writer, open } = await setUp()
    eraser.disconnect()
    await move(writer).synced()
    const third = await open()
    third.disconnect()
    await repeat(third)
    forget(eraser)
    for (const memory of [eraser, third]) {
      memory.connect()
      await memory.sync()
    }
    await syncAll(eraser, writer)
    await expectForgotten(eraser, writer, third)
  })

  test('and a summary that was being written', async () => {
    const [eraser, writer] = [await client({ schema }), await client({ schema })]
    move(writer)
    const thread = openThread(writer, 'other')
    await chat(thread, 'Hello')
    const summarize = () => {
      forget(eraser)
      writer.merge(eraser.changes())
      return 'Lives in Zanzibar'
    }
    await expect(thread.compact({ summarize, keep: 0 })).rejects.toEqual(withCode('stale_read'))
    await expectForgotten(writer)
  })

  test.for(['eraser', 'writer'])('with no server, when the %s merges first', async (first) => {
    const [eraser, writer] = [await client({ schema }), await client({ schema })]
    move(writer)
    await repeat(writer)
    forget(eraser)
    const [one, other] = first === 'eraser' ? [eraser, writer] : [writer, eraser]
    one.merge(other.changes())
    expect(bytesOf(one)).not.toContain('Zanzibar')
    exchange(one, other)
    await expectForgotten(eraser, writer)
  })

  test('it leaves what the eraser has said since, and tells the writer of a later tool result', async () => {
    const { eraser, writer } = await setUp()
    eraser.disconnect()
    forget(eraser)
    const lookUp = (memory, output) => {
      const thread = openThread(memory, output)
      thread.append(reply([call('c')]))
      const content = [{ type: 'tool-result', id: 'c', output, about: [subjectOf.key('city')] }]
      thread.append({ role: 'tool', content })
    }
    eraser.set('city', 'Ghent')
    lookUp(eraser, 'In Ghent')
    await sleep(50)
    move(writer)
    lookUp(writer, 'Found')
    await writer.sync()
    eraser.connect()
    await syncAll(eraser, writer)
    expect(['In Ghent', 'Found'].map((id) => openThread(writer, id).messages.length)).toEqual([2, 1])
    expect([writer.get('city'), eraser.errors, writer.errors]).toEqual(['Ghent', [], [withCode('erased')]])
  })
})

test('erasing a thread takes the journals that show a note from it', async () => {
  const [eraser, writer] = [await client({ schema }), await client({ schema })]
  note(writer, 'Moved to Zanzibar', { evidence })
  await repeat(writer)
  erase(eraser, { thread: 'source' })
  exchange(writer, eraser)
  await expectForgotten(eraser, writer)
})

test.for([{ thread: 'A' }, { thread: 'A', message: '1' }])(
  'erasing %j takes the quotes and summaries that the release has synced, though the eraser lacked them',
  async (target) => {
    const [core, prompt] = await Promise.all(['factweave', 'factweave/prompt'].map(importReleased))
    const { url } = await startServer()
    const eraser = await client({ url, schema })
    const oldSchema = core.defineSchema({ '*': core.fact(z.string()) })
    const old = await core.openMemory({ url, schema: oldSchema, space: 'u1', source: 'stated' })
    onTestFinished(() => old.close())
    for (const name of ['A', 'B']) prompt.openThread(old, name).append(user(`The words of ${name}`, '1'))
    await syncAll(old, eraser)
    eraser.disconnect()
    for (const name of ['A', 'B']) {
      const thread = prompt.openThread(old, name)
      old.set(name, 'x', { evidence: { messages: ['1'], quote: `words of ${name}` } })
      thread.append(reply('Noted'))
      await thread.compact({ summarize: () => `On the words of ${name}`, keep: 0 })
    }
    await old.sync()
    erase(eraser, target)
    eraser.connect()
    await syncAll(eraser, old)
    for (const memory of [eraser, old]) {
      expect(bytesOf(memory)).not.toContain('words of A')
      expect(bytesOf(memory).match(/words of B/g)).toHaveLength(3)
    }
  },
)
