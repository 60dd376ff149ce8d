// @vitest-environment happy-dom
import { act, cleanup, configure, renderHook, waitFor } from '@testing-library/react'
import { validateUIMessages } from 'ai'
import { erase } from 'factweave'
import { startReply } from 'factweave/prompt'
import { useChat } from 'factweave/react/chat'
import { StrictMode } from 'react'
import { afterEach, describe, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { call, device, result, workerOn } from '../../../test/live/support.js'
import { withCode } from '../../../test/support/local-memory.js'
import { startServer } from '../../../test/support/server.js'

configure({ asyncUtilTimeout: 20_000 })
const rendered = new Set()

// Every list that was ever rendered must be one that the AI SDK accepts, with ids that can be keys.
afterEach(async () => {
  cleanup()
  const lists = [...rendered].filter(({ length }) => length)
  rendered.clear()
  for (const messages of lists) {
    await validateUIMessages({ messages })
    expect(new Set(messages.map(({ id }) => id)).size).toBe(messages.length)
  }
})

const partOf = (part) => part.text ?? (part.toolCallId ? `${part.toolCallId} ${part.state}` : (part.filename ?? []))
const linesOf = ({ messages }) => messages.map(({ parts }) => parts.flatMap(partOf).join('|'))
const says = (content) => ({ role: 'assistant', content })

function mount(memory, options = {}) {
  const statuses = []
  const use = ({ memory, id }) => {
    const chat = useChat(memory, id, options)
    rendered.add(chat.messages)
    if (statuses.at(-1) !== chat.status) statuses.push(chat.status)
    return chat
  }
  const { result, rerender } = renderHook(use, { wrapper: StrictMode, initialProps: { memory, id: 'chat' } })
  return {
    memory,
    statuses,
    rerender,
    get chat() {
      return result.current
    },
    does: (name, ...given) => act(async () => result.current[name](...given)),
  }
}

const show = (users, status, lines) =>
  waitFor(() => {
    for (const { chat } of [users].flat()) expect([chat.status, linesOf(chat)]).toEqual([status, lines])
  })

describe.each(['all', 'on-demand'])('with history %s', (history) => {
  async function start(question = 'Where?', serverOptions = {}) {
    const { server, url } = await startServer(serverOptions)
    const open = async () => {
      const memory = await device(url, { WebSocket, history })
      await memory.sync()
      const user = mount(memory)
      await waitFor(() => expect(user.chat.isLoading).toBe(false))
      return user
    }
    const both = [await open(), await open()]
    const worker = await workerOn(server)
    const begin = async () => {
      for (const { memory } of both) await act(() => memory.sync())
      const reply = await startReply(worker.thread)
      if (!reply.approved.length) await worker.thread.prepare()
      return reply
    }
    const answer = async (text) => (await begin()).finish(says(text))
    if (question) await both[0].does('sendMessage', { text: question })
    return { both, phone: both[0], laptop: both[1], worker, open, begin, answer }
  }

  test('a reply streams to both devices under one id, and leaves other messages alone', async () => {
    const { both, phone, begin, answer } = await start('Hi')
    await show(both, 'submitted', ['Hi'])
    await answer('Hello')
    await show(both, 'ready', ['Hi', 'Hello'])
    await phone.does('sendMessage', { text: 'Where?' })
    const reply = await begin()
    await show(both, 'submitted', ['Hi', 'Hello', 'Where?'])
    const before = both.map(({ chat }) => chat)
    for (const { statuses } of both) statuses.length = 0
    reply.write({ type: 'thinking', text: 'Hm' })
    reply.write('Try ')
    await show(both, 'streaming', ['Hi', 'Hello', 'Where?', 'Hm|Try '])
    const { id, parts } = phone.chat.messages[3]
    expect(parts.slice(1)).toMatchObject([{ type: 'reasoning', state: 'done' }, { state: 'streaming' }])
    reply.write('Ramiro')
    await show(both, 'streaming', ['Hi', 'Hello', 'Where?', 'Hm|Try Ramiro'])
    await reply.finish()
    await show(both, 'ready', ['Hi', 'Hello', 'Where?', 'Hm|Try Ramiro'])
    both.forEach(({ chat, statuses }, at) => {
      expect(chat.messages[3]).toMatchObject({
        id,
        role: 'assistant',
        metadata: { messageId: chat.thread.messages[3].id },
      })
      expect(before[at].messages.map((message, index) => message === chat.messages[index])).toEqual([true, true, true])
      expect(chat.sendMessage).toBe(before[at].sendMessage)
      expect(statuses.slice(statuses.indexOf('streaming'))).toEqual(['streaming', 'ready'])
    })
  })

  test('a tool call goes through its states in one message', async () => {
    const { both, phone, begin } = await start()
    const reply = await begin()
    const tool = () => phone.chat.messages[1].parts[1]
    reply.write({ type: 'tool-call', id: 'a', name: 'book', input: '{"at' })
    await show(both, 'streaming', ['Where?', 'a input-streaming'])
    const { id } = phone.chat.messages[1]
    await reply.append(call('a', 'b'))
    await show(both, 'streaming', ['Where?', 'a input-available|b input-available'])
    reply.write({ type: 'tool-result', id: 'a', output: 'dialling' })
    await waitFor(() =>
      expect(tool()).toMatchObject({ state: 'output-available', output: 'dialling', preliminary: true }),
    )
    await reply.append({ role: 'tool', content: [{ type: 'tool-result', id: 'b', output: 'Full', isError: true }] })
    await reply.append(result('a', { table: 4 }))
    await reply.finish(says('Booked'))
    await show(both, 'ready', ['Where?', 'a output-available|b output-error|Booked'])
    expect(tool()).toEqual({
      type: 'tool-book',
      toolCallId: 'a',
      state: 'output-available',
      input: {},
      output: { table: 4 },
    })
    expect(phone.chat.messages[1]).toMatchObject({ id, parts: { 2: { errorText: 'Full' } } })
  })

  test('either device approves, denies and gives a result', async () => {
    const { both, phone, laptop, begin } = await start()
    const first = await begin()
    await first.append(call('a', 'b', 'c', 'd'), { approval: ['a', 'b'], input: ['c', 'd'] })
    await first.finish()
    await show(both, 'ready', [
      'Where?',
      'a approval-requested|b approval-requested|c input-available|d input-available',
    ])
    await laptop.does('addToolApprovalResponse', { id: laptop.chat.messages[1].parts[1].approval.id, approved: true })
    await show(both, 'ready', [
      'Where?',
      'a approval-responded|b approval-requested|c input-available|d input-available',
    ])
    await phone.does('addToolApprovalResponse', { id: 'b', approved: false, reason: 'Too dear' })
    await phone.does('addToolOutput', { tool: 'book', toolCallId: 'c', output: 'Lisbon' })
    await phone.does('addToolOutput', { toolCallId: 'd', state: 'output-error', errorText: 'No signal' })
    await show(both, 'submitted', [
      'Where?',
      'a approval-responded|b approval-responded|c output-available|d output-error',
    ])
    const second = await begin()
    await second.append(result('a'))
    await second.finish(says('Done'))
    await show(both, 'ready', ['Where?', 'a output-available|b output-denied|c output-available|d output-error|Done'])
  })

  test('a message that is sent during a reply shows after it', async () => {
    const { both, laptop, worker, begin, answer } = await start()
    const reply = await begin()
    await reply.append(call('a'))
    await reply.append(result('a'))
    await worker.thread.prepare()
    await show(both, 'streaming', ['Where?', 'a output-available'])
    await laptop.does('sendMessage', { text: 'And when?' })
    await show(both, 'streaming', ['Where?', 'a output-available', 'And when?'])
    reply.write('Ramiro')
    await show(both, 'streaming', ['Where?', 'a output-available|Ramiro', 'And when?'])
    await reply.finish()
    await show(both, 'submitted', ['Where?', 'a output-available|Ramiro', 'And when?'])
    await answer('At 8')
    await show(both, 'ready', ['Where?', 'a output-available|Ramiro', 'And when?', 'At 8'])
  })

  test('a message that is sent before the first step is stored shows after it too', async () => {
    const { both, laptop, begin } = await start()
    const reply = await begin()
    reply.write('Try')
    await show(both, 'streaming', ['Where?', 'Try'])
    await laptop.does('sendMessage', { text: 'And when?' })
    await show(both, 'streaming', ['Where?', 'Try', 'And when?'])
    await reply.finish()
    await show(both, 'submitted', ['Where?', 'Try', 'And when?'])
  })

  test('a message that a tool loop takes in shows before the text that answers it', async () => {
    const { both, laptop, worker, begin } = await start()
    const reply = await begin()
    await reply.append(call('a'))
    await show(both, 'streaming', ['Where?', 'a input-available'])
    await laptop.does('sendMessage', { text: 'For two' })
    await act(() => laptop.memory.sync())
    await reply.append(result('a'))
    await worker.thread.prepare()
    reply.write('Booked')
    await show(both, 'streaming', ['Where?', 'a output-available', 'For two', 'Booked'])
  })

  test('after a message that could not be sent, regenerate sends it again and leaves the last reply alone', async () => {
    const { both, laptop, begin } = await start()
    await (await begin()).finish({ role: 'assistant', content: 'Here' })
    await show(both, 'ready', ['Where?', 'Here'])
    let tries = 0
    const input = {
      get text() {
        return tries++ ? 'And when?' : ''
      },
    }
    await laptop.does('sendMessage', input)
    await laptop.does('regenerate')
    await show(both, 'submitted', ['Where?', 'Here', 'And when?'])
  })

  test('stop keeps the text, and regenerate and edit move both devices', async () => {
    const { both, phone, laptop, begin, answer } = await start()
    const reply = await begin()
    reply.write('Try')
    await show(both, 'streaming', ['Where?', 'Try'])
    const { id } = laptop.chat.messages[1]
    await laptop.does('stop')
    await show(both, 'ready', ['Where?', 'Try'])
    expect(phone.chat.messages[1]).toMatchObject({ id, metadata: { stopped: true } })
    await reply.finish()

    await phone.does('regenerate')
    await show(both, 'submitted', ['Where?'])
    const again = await begin()
    again.write('Ramiro')
    await show(both, 'streaming', ['Where?', 'Ramiro'])
    await again.finish()
    await show(both, 'ready', ['Where?', 'Ramiro'])
    await laptop.does('sendMessage', { text: 'When?' })
    await answer('At 8')
    await show(both, 'ready', ['Where?', 'Ramiro', 'When?', 'At 8'])

    await laptop.does('regenerate', { messageId: laptop.chat.messages[1].id })
    await show(both, 'submitted', ['Where?'])
    const earlier = await begin()
    earlier.write('Tasca')
    await show(both, 'streaming', ['Where?', 'Tasca'])
    await earlier.finish()
    await show(both, 'ready', ['Where?', 'Tasca'])

    await phone.does('sendMessage', { text: 'Why?', messageId: phone.chat.messages[0].id })
    await show(both, 'submitted', ['Why?'])
    await answer('Because')
    await show(both, 'ready', ['Why?', 'Because'])
  })

  test('a failure is retried or given up, and a mistake shows as an error', async () => {
    const { both, phone, laptop, begin, answer } = await start()
    const reply = await begin()
    await reply.append(call('a'))
    await reply.append(result('a'))
    await reply.fail('No model')
    await show(both, 'error', ['Where?', 'a output-available'])
    expect(laptop.chat.error.message).toBe('No model')
    await laptop.does('regenerate')
    await show(both, 'submitted', ['Where?', 'a output-available'])
    await answer('Booked')
    await show(both, 'ready', ['Where?', 'a output-available|Booked'])

    await phone.does('sendMessage', { text: 'When?' })
    await (await begin()).fail('No model')
    await show(both, 'error', ['Where?', 'a output-available|Booked', 'When?'])
    await phone.does('clearError')
    await show(both, 'ready', ['Where?', 'a output-available|Booked', 'When?'])
    await phone.does('regenerate')
    await answer('At 8')
    await show(both, 'ready', ['Where?', 'a output-available|Booked', 'When?', 'At 8'])

    for (const [code, ...action] of [
      ['invalid_argument', 'sendMessage', { text: '' }],
      ['not_found', 'regenerate', { messageId: 'none' }],
      ['not_found', 'addToolApprovalResponse', { id: 'none', approved: true }],
      ['not_found', 'addToolOutput', { toolCallId: 'none', output: 1 }],
    ]) {
      await phone.does(...action)
      expect([phone.chat.status, phone.chat.error], action[0]).toEqual(['error', withCode(code)])
      await phone.does('clearError')
      expect([phone.chat.status, phone.chat.error]).toEqual(['ready', undefined])
    }
  })

  test('files reach the other device, also one that is stored apart, and go when erased', async () => {
    const { both, phone, laptop, answer } = await start('')
    const link = { type: 'file', url: 'https://example.com/a.png', mediaType: 'image/png', filename: 'a.png' }
    await phone.does('sendMessage', { text: 'Look', files: [new File(['hi'], 'b.txt', { type: 'text/plain' }), link] })
    await answer('Nice')
    await show(both, 'ready', ['b.txt|a.png|Look', 'Nice'])
    const before = laptop.chat.messages
    expect(before[0].parts.slice(0, 2)).toMatchObject([{ url: 'data:text/plain;base64,aGk=' }, link])

    const bytes = Buffer.alloc(1_200_000, 'large')
    await phone.does('sendMessage', { files: [new File([bytes], 'c.pdf', { type: 'application/pdf' })] })
    await show(both, 'submitted', ['b.txt|a.png|Look', 'Nice', 'c.pdf'])
    expect(laptop.chat.thread.messages[2].content[0].file).toBeDefined()
    expect(laptop.chat.messages[2].parts[0].url === `data:application/pdf;base64,${bytes.toString('base64')}`).toBe(
      true,
    )
    expect(laptop.chat.messages[0]).toBe(before[0])
    act(() => void erase(phone.memory, { thread: 'chat', message: phone.chat.messages[2].metadata.messageId }))
    await show(both, 'ready', ['b.txt|a.png|Look', 'Nice'])
  })

  test('messages keep the order in which they were sent, though a file takes time to read', async () => {
    const { both, phone } = await start('')
    const { sendMessage } = phone.chat
    await act(() =>
      Promise.all([sendMessage({ files: [new File(['hi'], 'b.txt')] }), sendMessage({ text: 'Read it' })]),
    )
    await show(both, 'submitted', ['b.txt', 'Read it'])
  })

  test('a question waits offline, and is answered once the device is back', async () => {
    const { both, phone, answer } = await start('')
    act(() => phone.memory.disconnect())
    await phone.does('sendMessage', { text: 'Where?' })
    await show(phone, 'submitted', ['Where?'])
    const fresh = mount(phone.memory, { isNew: true })
    fresh.rerender({ memory: phone.memory, id: 'new' })
    await fresh.does('sendMessage', { text: 'Hi' })
    await show(fresh, 'submitted', ['Hi'])
    act(() => phone.memory.connect())
    await answer('Ramiro')
    await show(both, 'ready', ['Where?', 'Ramiro'])
  })

  test('another id shows nothing of the last, and a file goes to the chat that it was sent in', async () => {
    const { phone, begin } = await start()
    const { memory } = phone
    const reply = await begin()
    reply.write('Try')
    await show(phone, 'streaming', ['Where?', 'Try'])
    await phone.does('sendMessage', {})
    const sending = phone.chat.sendMessage({ files: [new File(['hi'], 'b.txt')] })
    phone.rerender({ memory, id: 'other' })
    expect(phone.chat).toMatchObject({ id: 'other', messages: [], status: 'ready', error: undefined, live: undefined })
    await act(() => sending)
    await waitFor(() => expect(phone.chat.isLoading).toBe(false))
    await phone.does('sendMessage', { text: 'Hi' })
    reply.write(' Ramiro')
    await show(phone, 'submitted', ['Hi'])
    phone.rerender({ memory, id: 'chat' })
    await show(phone, 'streaming', ['Where?', 'Try Ramiro', 'b.txt'])
  })
})

test('it waits for its memory, and shows a message that the server refuses as an error', async () => {
  const { url, token } = await startServer({ auth: true })
  const user = mount(undefined)
  await user.does('sendMessage', { text: 'Hi' })
  expect(user.chat).toMatchObject({ isLoading: true, messages: [], error: withCode('not_loaded') })
  user.rerender({ memory: await device(url, { WebSocket, auth: await token({ threads: false }) }), id: 'chat' })
  expect(user.chat.error).toBeUndefined()
  await user.does('sendMessage', { text: 'Hi' })
  await waitFor(() => expect(user.chat).toMatchObject({ status: 'error', error: withCode('refused'), messages: [] }))
})
