import { handoff } from 'factweave'
import { startReply } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { ROUTES } from '../../packages/server/http/routes.js'
import { failure, httpClient } from '../ops/http-client.js'
import { startServer } from '../support/server.js'
import { call, chatOn, result, said, shows, streamed, workerOn } from './support.js'

const thread = 'chat'
const says = (content) => ({ role: 'assistant', content })
const OK = { status: 200 }

/** A question that waits, on two nodes of one store. */
async function asked() {
  const store = memoryStore()
  const [one, two] = [await startServer({ store }), await startServer({ store: store.reopen() })]
  onTestFinished(() => expect([...one.errors, ...two.errors]).toEqual([]))
  const phone = await chatOn(one.url)
  await phone.thread.ask('Where?').receipt.synced()
  return { ...one, phone, seen: phone.thread, api: httpClient(one.url), other: httpClient(two.url), far: two }
}

async function leased(options = {}) {
  const all = await asked()
  return { ...all, reply: (await all.api.post('lease', { thread, ...options })).reply }
}

/** Follows the event stream, and keeps what a page would show. */
async function listen(api, query = { thread }, token?) {
  const leave = new AbortController()
  onTestFinished(() => leave.abort())
  const headers = token ? { authorization: `Bearer ${token}` } : {}
  const response = await fetch(`${api.base}/events?${new URLSearchParams(query)}`, { headers, signal: leave.signal })
  expect(response.headers.get('content-type')).toBe('text/event-stream')
  const page = { events: [], messages: [], keys: [], live: undefined, info: undefined, end: undefined }
  const read = async () => {
    let rest = ''
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      const blocks = (rest + chunk).split('\n\n')
      rest = blocks.pop()
      for (const [, event, json] of blocks.map((block) => /^event: (.*)\ndata: (.*)$/.exec(block)).filter(Boolean)) {
        const data = JSON.parse(json)
        page.events.push(event)
        if (event === 'messages') page.messages = [...page.messages.slice(0, data.keep), ...data.messages]
        else if (event === 'text') page.live.parts[data.index].text += data.text
        else if (event === 'facts') page.keys.push(...data.keys)
        else page[event] = data
      }
    }
    return 'ended'
  }
  read()
    .catch(() => 'broken')
    .then((end) => Object.assign(page, { end }))
  await expect.poll(() => page.events[0]).toBe('ready')
  return page
}

describe('a back end with a URL and a token', () => {
  test('answers a question that only its handoff has brought', async () => {
    const { url, token, errors } = await startServer({ auth: true })
    const auth = await token()
    const [phone, laptop] = [await chatOn(url, { auth }), await chatOn(url, { auth })]
    phone.memory.disconnect()
    phone.memory.set('city', 'Lisbon')
    phone.thread.ask('Where?')
    const api = httpClient(url, 'u1', auth)
    expect(await api.post('lease', { thread })).toEqual({ ...OK, approved: [] })
    const { reply } = await api.post('lease', { thread, handoff: handoff(phone.memory) })
    expect(await api.post('lease', { thread })).toEqual({ ...OK, approved: [] })
    const { request } = await api.post('prepare', { reply, format: 'text', instructions: 'Be brief.' })
    expect(request).toMatch(/Be brief.*Lisbon.*Where\?/s)
    expect(await api.post('stream', { reply, pieces: ['Try '] })).toEqual({ ...OK, stopped: false })
    await expect.poll(() => laptop.thread.live).toMatchObject({ status: 'answering', parts: [{ text: 'Try ' }] })
    for (const _ of [1, 2])
      expect(await api.post('finish', { reply, message: says('Try Ramiro') })).toEqual({ ...OK, stopped: false })
    phone.memory.connect()
    for (const one of [phone, laptop]) await shows(one.thread, ['Where?', 'Try Ramiro'])
    expect([laptop.thread.live, (await api.post('lease', { thread })).reply, errors]).toEqual([
      undefined,
      undefined,
      [],
    ])
  })

  const text = 'Ramiro'
  test.each([
    ['anthropic', 'messages', { role: 'assistant', content: [{ type: 'text', text }] }],
    ['openai', 'messages', { choices: [{ message: { role: 'assistant', content: text } }] }],
    [
      'openai-responses',
      'input',
      { output: [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }] },
    ],
    ['gemini', 'contents', { candidates: [{ content: { role: 'model', parts: [{ text }] } }] }],
    ['neutral', 'messages'],
    ['text'],
  ])('gets requests for %s that extend each other, on any node', async (format, field, response) => {
    const { api, other, phone, seen, reply } = await leased()
    const tools = [{ name: 'book', description: 'Books', inputSchema: { type: 'object', properties: {} } }]
    const requests = []
    const prepare = async (node, reply) => {
      const answer = await node.post('prepare', { reply, format, tools, instructions: 'Be brief.', dates: true })
      expect([answer.status, answer.rebase]).toEqual([200, undefined])
      const unmarked = (key, value) => (/^(cache_control|cache|breakpoint)$/.test(key) ? undefined : value)
      requests.push(JSON.stringify(field ? answer.request[field] : answer.request, unmarked).slice(0, -1))
    }
    await prepare(api, reply)
    await other.post('step', { reply, message: call('a') })
    await api.post('step', { reply, step: 1, message: result('a') })
    await prepare(other, reply)
    const last = response ? { response, format } : { message: says(text) }
    expect(await api.post('finish', { reply, step: 2, ...last })).toMatchObject(OK)
    await shows(seen, ['Where?', 'call a', 'a: done', text])
    phone.memory.set('city', 'Porto')
    await seen.ask('And then?').receipt.synced()
    await prepare(api, (await other.post('lease', { thread })).reply)
    for (const at of [1, 2]) expect(requests[at].slice(0, requests[at - 1].length)).toBe(requests[at - 1])
    expect(requests[2]).toContain('Porto')
  })

  test('prepares with no lease, from messages of its own, with recall and a demanded write', async () => {
    const { api, other } = await asked()
    await api.post('messages', { thread: 'old', message: { role: 'user', content: 'My parrot is called Zeca' } })
    const { receipt } = await api.set('city', 'Faro')
    const messages = [{ role: 'user', content: 'What is my parrot called?' }]
    const options = { thread: 'own', messages, format: 'text', recall: true, after: [receipt], contextWindow: 1000 }
    const answer = await other.post('prepare', options)
    expect(answer).toMatchObject({ request: expect.stringMatching(/Faro.*Zeca/s), pressure: { high: false } })
    expect(await api.set('city', 'Beja', { basedOn: answer.version, ifUnchanged: true })).toMatchObject(OK)
  })

  test('streams through two nodes, out of order and twice', async () => {
    const { api, other, seen, reply, far } = await leased()
    const watchers = [seen, (await chatOn(far.url)).thread]
    await other.post('stream', { reply, n: 2, pieces: ['Ramiro'] })
    await api.post('stream', { reply, n: 0, pieces: [{ type: 'thinking', text: 'Hm' }] })
    for (const one of watchers) await expect.poll(() => streamed(one)).toBe('Hm')
    for (const node of [other, api, other]) await node.post('stream', { reply, n: 1, pieces: ['Try', ' '] })
    await api.post('stream', { reply })
    watchers.push((await chatOn(far.url)).thread)
    for (const one of watchers) await expect.poll(() => streamed(one)).toBe('Hm|Try Ramiro')
    for (const node of [api, other])
      await expect.poll(async () => streamed(await node.get('messages', { thread }))).toBe('Hm|Try Ramiro')
  })

  test('goes on when the node that gave the lease has gone, and a stop still keeps the text', async () => {
    const { api, other, far, seen } = await asked()
    const { reply } = await other.post('lease', { thread })
    await far.server.close()
    await api.post('stream', { reply, pieces: ['Try'] })
    await expect.poll(() => streamed(seen)).toBe('Try')
    expect(await api.post('turn', { thread, action: 'stop' })).toEqual(OK)
    expect(said(await api.get('messages', { thread }))).toEqual(['Where?', 'Try (stopped)'])
  })

  test('stores each step once, though it sends it twice', async () => {
    const { api, other, seen, reply } = await leased()
    for (const [step, message] of [call('a'), result('a')].entries()) {
      const answer = await api.post('step', { reply, step, message })
      expect(answer).toMatchObject({ ...OK, message })
      expect(await other.post('step', { reply, step, message })).toEqual(answer)
    }
    expect(await api.post('step', { reply, message: call('b') })).toMatchObject({
      status: 400,
      error: { message: expect.stringContaining('`step`') },
    })
    await api.post('stream', { reply, step: 2, pieces: ['Booked'] })
    await expect.poll(() => [said(seen), streamed(seen)]).toEqual([['Where?', 'call a', 'a: done'], 'Booked'])
  })

  test('stores a response of Gemini once, though its calls have no ids', async () => {
    const { api, other, reply } = await leased()
    const parts = [{ name: 'book' }, { name: 'book' }, { name: 'book', id: 'own' }].map((functionCall) => ({
      functionCall,
    }))
    const body = { reply, format: 'gemini', response: { candidates: [{ content: { parts } }] } }
    const answer = await api.post('step', body)
    const ids = answer.message.content.map(({ id }) => id)
    expect([new Set(ids).size, ids[2], await other.post('step', body)]).toEqual([3, 'own', answer])
  })

  test('stores a response of Chat Completions once, though its call has no id', async () => {
    const { api, other, reply } = await leased()
    const message = { tool_calls: [{ id: '', type: 'function', function: { name: 'book', arguments: '{}' } }] }
    const body = { reply, format: 'openai', provider: 'google', response: { choices: [{ message }] } }
    const answer = await api.post('step', body)
    expect([answer.message.content[0].name, await other.post('step', body)]).toEqual(['book', answer])
  })

  test('pauses for approval and for input, and is given the approved calls', async () => {
    const { api, other, seen, reply } = await leased()
    await api.post('step', { reply, message: call('a', 'b', 'c'), approval: ['a', 'b'], input: ['c'] })
    for (const node of [api, other]) expect(await node.post('finish', { reply, step: 1 })).toMatchObject(OK)
    await expect.poll(() => seen.live?.status).toBe('paused')
    await other.post('turn', { thread, action: 'approve', id: 'a' })
    expect(await api.post('turn', { thread, action: 'deny', id: 'a' })).toMatchObject(failure(409, 'stale_read'))
    const { live } = await api.post('turn', { thread, action: 'deny', id: 'b', reason: 'Too dear' })
    expect(live).toMatchObject({
      status: 'paused',
      calls: [{ approved: true }, { approved: false }, { needs: 'input' }],
    })
    expect((await api.post('lease', { thread })).reply).toBeUndefined()
    await api.post('messages', { thread, message: result('c', 'Lisbon') })
    const next = await other.post('lease', { thread })
    expect(next.approved).toMatchObject([{ id: 'a', name: 'book', input: {} }])
    await api.post('step', { reply: next.reply, message: result('a', 'booked') })
    const { request } = await api.post('prepare', { reply: next.reply, format: 'text' })
    for (const words of ['Too dear', 'Lisbon', 'booked']) expect(request).toContain(words)
    await api.post('finish', { reply: next.reply, step: 1, message: says('Done') })
    await expect.poll(() => [said(seen).at(-1), seen.live]).toEqual(['Done', undefined])
  })

  test('fails a turn, which is retried, regenerated and edited', async () => {
    const { api, other, seen, reply } = await leased()
    const answer = async (text) =>
      api.post('finish', { reply: (await other.post('lease', { thread })).reply, message: says(text) })
    for (const node of [api, other]) expect(await node.post('finish', { reply, error: 'No model' })).toMatchObject(OK)
    await expect.poll(() => seen.live).toMatchObject({ status: 'failed', error: 'No model' })
    expect((await api.post('lease', { thread })).reply).toBeUndefined()
    expect(await api.post('turn', { thread, action: 'retry' })).toMatchObject({ live: { status: 'waiting' } })
    await answer('One')
    await shows(seen, ['Where?', 'One'])
    expect(await api.post('turn', { thread, action: 'regenerate' })).toMatchObject({ live: { status: 'waiting' } })
    await answer('Two')
    await shows(seen, ['Where?', 'Two'])
    await api.post('turn', { thread, action: 'edit', id: seen.messages[0].id, content: 'When?' })
    await answer('Three')
    await shows(seen, ['When?', 'Three'])
    expect(said(await other.get('messages', { thread }))).toEqual(['When?', 'Three'])
  })

  test.each([
    ['a device', ({ seen }) => seen.stop().synced()],
    ['HTTP', ({ api }) => api.post('turn', { thread, action: 'stop' })],
    ['HTTP on another node', ({ other }) => other.post('turn', { thread, action: 'stop' })],
  ])('is stopped by %s, and the text stays', async (_, stop) => {
    const all = await leased()
    const { api, seen, reply } = all
    await api.post('stream', { reply, pieces: ['Try'] })
    await expect.poll(() => streamed(seen)).toBe('Try')
    await stop(all)
    await shows(seen, ['Where?', 'Try (stopped)'])
    expect(await api.post('stream', { reply, n: 1, pieces: [' more'] })).toEqual({ ...OK, stopped: true })
    for (const _ of [1, 2])
      expect(await api.post('finish', { reply, message: says('Try more') })).toEqual({ ...OK, stopped: true })
    const page = await api.get('messages', { thread })
    expect([said(page), page.live]).toEqual([['Where?', 'Try (stopped)'], undefined])
  })

  test('is told of a stop at its next step, and a tool that has run is on record', async () => {
    const { api, seen, reply } = await leased()
    await api.post('step', { reply, message: call('a') })
    await api.post('turn', { thread, action: 'stop' })
    expect(await api.post('step', { reply, step: 1, message: result('a') })).toMatchObject(failure(409, 'stopped'))
    expect(await api.post('prepare', { reply })).toMatchObject(failure(409, 'stopped'))
    await shows(seen, ['Where?', 'call a', 'a: done'])
    expect(seen.live).toBeUndefined()
  })

  const everyCall = (api, reply) =>
    Promise.all(
      Object.entries({
        prepare: {},
        stream: { pieces: ['Late'] },
        step: { message: call('late') },
        finish: { message: says('Late') },
      }).map(([route, body]) => api.post(route, { reply, ...body })),
    )

  test('loses its lease to the next holder, and stores no more', async () => {
    const { api, other, seen, reply } = await leased({ leaseMs: 200 })
    let next
    await expect.poll(async () => (next = (await other.post('lease', { thread })).reply)).toBeDefined()
    expect(await everyCall(api, reply)).toMatchObject(Array(4).fill(failure(409, 'lease_lost')))
    await other.post('finish', { reply: next, message: says('Here') })
    expect(await everyCall(api, reply)).toMatchObject(Array(4).fill(failure(409, 'lease_lost')))
    await shows(seen, ['Where?', 'Here'])
  })

  test.each([
    ['question', (seen) => ({ thread, message: seen.messages[0].id })],
    ['thread', () => ({ thread })],
    ['space', () => ({ space: 'u1' })],
  ])('drops the reply when its %s is erased', async (_, target) => {
    const { api, other, seen, reply } = await leased()
    await api.post('stream', { reply, pieces: ['Try'] })
    await expect.poll(() => streamed(seen)).toBe('Try')
    expect(await other.post('erase', target(seen))).toMatchObject(OK)
    expect(await everyCall(api, reply)).toMatchObject(Array(4).fill(failure(409, 'erased')))
    await expect.poll(() => [said(seen), seen.live]).toEqual([[], undefined])
    expect(await api.get('messages', { thread })).toEqual({ ...OK, messages: [], hasEarlier: false })
  })
})

describe('what a user does', () => {
  test('asks once, though the call is retried, and the model is told the local time', async () => {
    const { api, other } = await asked()
    const question = { thread: 'new', content: 'Hi', id: 'q1', utcOffset: 330 }
    const first = await api.post('ask', question)
    expect((await other.post('ask', question)).message).toEqual(first.message)
    expect(await api.get('messages', { thread: 'new' })).toMatchObject({
      messages: [{ id: 'q1' }],
      live: { status: 'waiting', question: 'q1' },
    })
    const { request } = await api.post('prepare', { thread: 'new', format: 'text', dates: true })
    expect(request).toContain(new Date(first.message.saidAt + 330 * 60_000).toISOString().slice(11, 16))
  })

  test('pages through threads, and changes their info', async () => {
    const { api, other } = await asked()
    for (const id of ['a', 'b', 'c', 'd']) await api.post('messages', { thread: id, message: says(id) })
    await api.post('threads', { thread: 'a', pinned: true, title: 'First', metadata: { n: 1 } })
    await api.post('threads', { thread: 'a', title: null })
    await api.post('threads', { thread: 'b', archived: true })
    const first = await other.get('threads', { limit: 2 })
    const second = await api.get('threads', { limit: 2, cursor: first.next })
    expect(first.threads[0]).toMatchObject({ id: 'a', metadata: { n: 1 }, lastMessage: { content: 'a' } })
    expect([first.threads[0].title, second.next]).toEqual([undefined, undefined])
    expect([...first.threads, ...second.threads].map(({ id }) => id).sort()).toEqual(['a', 'c', 'chat', 'd'])
    expect((await api.get('threads', { archived: true })).threads).toMatchObject([{ id: 'b' }])
  })

  test('pages through a long thread that has been compacted, and edits its first message', async () => {
    const { url } = await startServer()
    const { memory, thread: long } = await chatOn(url)
    for (let n = 0; n < 90; n++) {
      long.append({ role: 'user', content: `Q${n}` })
      await long.prepare()
      long.append(says(`A${n}`))
      if (n % 30 === 20) await long.compact({ summarize: async () => 'So far', keep: 2 })
    }
    await memory.sync()
    const api = httpClient(url)
    const pages = [await api.get('messages', { thread, limit: 60 })]
    while (pages[0].hasEarlier)
      pages.unshift(await api.get('messages', { thread, limit: 60, before: pages[0].messages[0].id }))
    expect(pages.map(({ messages }) => messages.length)).toEqual([60, 60, 60])
    expect(pages.flatMap(said)).toEqual(said(long))
    const title = (id) => api.post('threads', { thread, title: 'Start', madeFrom: [id] })
    expect([await title(long.messages[1].id), await title('none')]).toMatchObject([OK, failure(404, 'not_found')])
    expect(await api.post('turn', { thread, action: 'edit', id: long.messages[0].id, content: 'Anew' })).toEqual(OK)
    expect(said(await api.get('messages', { thread }))).toEqual(['Anew'])
  })

  test('searches facts, notes and messages, and lists pending notes', async () => {
    const { api, other } = await asked()
    await api.set('pet.name', 'Zeca the parrot')
    const { noteId } = await api.post('notes', { text: 'The parrot bites', source: 'stated' })
    await api.post('notes', { text: 'Likes tea', source: 'observed' })
    await api.post('messages', { thread: 'old', message: { role: 'user', content: 'I bought a parrot' } })
    const search = async (options) => (await other.post('search', { query: 'parrot', ...options })).hits
    expect((await search()).map(({ kind }) => kind).sort()).toEqual(['fact', 'message', 'note'])
    expect(await search({ kinds: ['message'] })).toMatchObject([{ thread: 'old', role: 'user' }])
    expect(await search({ prefix: 'pet.' })).toMatchObject([{ key: 'pet.name' }])
    expect([(await search({ limit: 1 })).length, await search({ query: '' })]).toEqual([1, []])
    expect(await other.get('notes', { limit: 1 })).toMatchObject({ notes: [{ id: noteId }], count: 2 })
    await api.post('erase', { message: noteId })
    expect(await other.get('notes')).toMatchObject({ notes: [{ text: 'Likes tea', source: 'observed' }], count: 1 })
    expect(await search({ kinds: ['note'] })).toEqual([])
  })
})

describe('the event stream', () => {
  test('follows a reply from any point, on any node', async () => {
    const { api, other, server, phone, seen } = await asked()
    const early = await listen(other)
    await expect.poll(() => early.live?.status).toBe('waiting')
    const reply = await startReply((await workerOn(server)).thread)
    reply.write('Try\n\nevent: x')
    await expect.poll(() => streamed(early)).toBe('Try\n\nevent: x')
    const pages = [early, await listen(api), await listen(other)]
    let text = 'Try\n\nevent: x'
    for (const piece of [' Ra', 'miro', '!']) {
      for (const page of pages) await expect.poll(() => streamed(page)).toBe(text)
      reply.write(piece)
      text += piece
    }
    await reply.finish()
    seen.setInfo({ title: 'Dinner' })
    phone.memory.set('city', 'Lisbon')
    for (const page of pages) {
      await expect.poll(() => page).toMatchObject({ live: null, info: { title: 'Dinner' }, keys: ['city'] })
      expect([said(page), page.events.includes('text')]).toEqual([['Where?', text], true])
    }
    seen.edit(seen.messages[0].id, 'When?')
    for (const page of pages) await shows(page, ['When?'])
    await api.post('erase', { thread })
    for (const page of pages) await expect.poll(() => [page.messages, page.live, page.info]).toEqual([[], null, {}])
  })

  test('follows a thread that has yet to begin, or only the facts', async () => {
    const { api, other } = await asked()
    const [fresh, facts] = [await listen(api, { thread: 'new' }), await listen(api, {})]
    await other.post('ask', { thread: 'new', content: 'Hi' })
    const { reply } = await other.post('lease', { thread: 'new' })
    await other.post('stream', { reply, pieces: ['Hello'] })
    await expect.poll(() => [said(fresh), streamed(fresh)]).toEqual([['Hi'], 'Hello'])
    await other.set('city', 'Faro')
    await expect.poll(() => facts.keys).toEqual(['city'])
    await other.post('erase', { key: 'city' })
    await expect.poll(() => facts.events).toEqual(['ready', 'facts', 'facts'])
  })

  test('ends when its token expires or is revoked, and when the server closes', async () => {
    const { url, server, token, errors } = await startServer({ auth: true })
    const open = async (grant, signing) => listen(httpClient(url), { thread }, await token(grant, signing))
    const lasting = await open({}, { expiresInMs: 365 * 86_400_000 })
    const [brief, revoked] = [await open({}, { expiresInMs: 3000 }), await open({ actor: 'gone' })]
    await server.revoke({ actor: 'gone' })
    await expect.poll(() => [brief.end, revoked.end, lasting.end]).toEqual(['ended', 'ended', undefined])
    await server.close({ timeoutMs: 9000 })
    await expect.poll(() => lasting.end).toBe('ended')
    expect(errors).toEqual([])
  })

  test('answers HEAD at once', async () => {
    const { api } = await asked()
    const response = await fetch(`${api.base}/events`, { method: 'HEAD', signal: AbortSignal.timeout(15_000) })
    expect(response.headers.get('content-type')).toBe('text/event-stream')
  })
})

test('bad input gets a 4xx that names its cause, and changes nothing', async () => {
  const { api, reply, seen } = await leased()
  const wrong = [
    ['ask', { thread }, 'content'],
    ['ask', { thread, content: [{ type: 'text' }] }, 'text'],
    ['ask', { thread, content: [{ type: 'poem' }] }, 'poem|type'],
    ['ask', { thread, content: 'Other', id: seen.messages[0].id }, 'another message'],
    ['ask', { thread, content: 'Hi', utcOffset: 5000 }, 'utcOffset'],
    ['messages', { thread, message: { role: 'system', content: 'Hi' } }, 'role'],
    ['messages', { thread, message: says('Hi'), saidAt: 'noon' }, 'saidAt'],
    ['threads', { thread, title: 7 }, 'title'],
    ['turn', { thread, action: 'pause' }, 'action'],
    ['turn', { thread, action: 'edit', content: 'Hi' }, 'needs id'],
    ['turn', { thread, action: 'edit', id: 'none', content: 'Hi' }, 'none'],
    ['turn', { thread, action: 'approve', id: 'none' }, 'none'],
    ['turn', { thread, action: 'regenerate', id: 'none' }, 'none'],
    ['turn', { thread, action: 'regenerate', id: seen.messages[0].id }, 'not an assistant'],
    ['turn', { thread: 'empty', action: 'retry' }, 'No reply is owed'],
    ['lease', { thread, leaseMs: 1 }, 'leaseMs'],
    ['lease', { thread, handoff: 'nonsense' }, 'handoff'],
    ['prepare', {}, 'reply or thread'],
    ['prepare', { reply, thread }, 'reply or thread'],
    ['prepare', { reply, messages: [] }, 'messages'],
    ['prepare', { reply, format: 'yaml' }, 'format'],
    ['prepare', { reply, after: ['?'] }, 'after|receipt'],
    ['prepare', { reply, sections: [{ name: 'a', text: 'x', privat: true }] }, 'privat'],
    ['prepare', { reply, tools: [{ name: 'a', description: '', inputSchema: 1 }] }, 'inputSchema'],
    ['stream', { reply: 'nonsense' }, 'reply'],
    ['stream', { reply, pieces: [7] }, 'pieces'],
    ['step', { reply }, 'message'],
    ['step', { reply, message: { role: 'user', content: 'Hi' } }, 'user'],
    ['step', { reply, message: call('a'), approval: ['b'] }, '"b"'],
    ['step', { reply, response: {} }, 'format'],
    ['finish', { reply, message: says('Hi'), error: 'No' }, 'not both'],
    ...['anthropic', 'openai', 'openai-responses', 'gemini'].flatMap((format) =>
      [null, 'Hi', {}, { error: {} }].map((response) => ['finish', { reply, format, response }, 'response']),
    ),
    ['search', { query: 'a', kinds: ['poem'] }, 'kinds'],
    ['GET messages', {}, 'thread'],
    ['GET messages', { thread, before: 'none' }, 'before'],
    ['GET threads', { cursor: 'nonsense' }, 'cursor'],
    ['GET notes', { limit: 0 }, 'limit'],
    ['GET events', { tread: 'chat' }, 'tread'],
  ]
  const misses = []
  for (const [route, body, cause] of wrong) {
    const { status, error } = await (route.startsWith('GET') ? api.get(route.slice(4), body) : api.post(route, body))
    if (!/^4/.test(status) || !new RegExp(cause).test(error.message))
      misses.push(JSON.stringify([route, { ...body, reply: undefined }, status, error]))
  }
  expect(misses).toEqual([])
  expect((await fetch(`${api.base}/threads`, { method: 'PUT' })).headers.get('allow')).toBe('GET, POST')
  expect(await api.post('finish', { reply, message: says('Here') })).toEqual({ ...OK, stopped: false })
  await shows(seen, ['Where?', 'Here'])
})

test('the answers about threads and replies fit the OpenAPI document', async () => {
  const { api, url, reply } = await leased()
  const { paths } = await (await fetch(`${url.replace('ws', 'http')}/openapi.json`)).json()
  await api.post('notes', { text: 'Where to?', source: 'stated' })
  for (const [method, route, body] of [
    ['post', 'prepare', { reply, contextWindow: 1000 }],
    ['post', 'stream', { reply, pieces: ['Try'] }],
    ['get', 'messages', { thread }],
    ['post', 'step', { reply, message: call('a', 'b'), approval: ['a', 'b'] }],
    ['post', 'finish', { reply }],
    ['post', 'turn', { thread, action: 'approve', id: 'a' }],
    ['post', 'turn', { thread, action: 'approve', id: 'b' }],
    ['post', 'lease', { thread }],
    ['post', 'threads', { thread, title: 'Dinner' }],
    ['post', 'messages', { thread, message: says('Hi') }],
    ['post', 'ask', { thread: 'new', content: [{ type: 'text', text: 'Hi' }] }],
    ['get', 'threads', { limit: 1 }],
    ['get', 'notes', {}],
    ['post', 'search', { query: 'where' }],
  ]) {
    const { status, ...answer } = await api[method](route, body)
    const { schema } = paths[`/v1/spaces/{space}/${route}`][method].responses[status].content['application/json']
    expect(z.fromJSONSchema(schema).safeParse(answer).error, route).toBeUndefined()
    expect(Object.keys(schema.properties), route).toEqual(expect.arrayContaining(Object.keys(answer)))
  }
  const operations = Object.values(paths).flatMap(Object.values)
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(ROUTES.length)
  const required = paths['/v1/spaces/{space}/messages'].get.parameters.filter((one) => one.required)
  expect(required.map(({ name }) => name)).toEqual(['space', 'thread'])
})
