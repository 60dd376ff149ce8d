import { openMemory } from 'factweave'
import { toAnthropic, toOpenAI } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { exchange } from '../support/local-memory.js'
import { chat, schema, shownIn } from './harness.js'

const unmarked = (request) =>
  JSON.parse(
    JSON.stringify(request, (name, value) =>
      /^(cache_control|prompt_cache_breakpoint)$/.test(name) ? undefined : value,
    ),
  )

/** The request as the sequence of pieces that a provider's cache matches from the front. */
function piecesOf(request) {
  const { tools, system = [], messages } = unmarked(request)
  const parts = messages.flatMap(({ content, ...rest }) => [content].flat().map((part) => [rest, part]))
  return [...tools, ...system, ...parts].map((piece) => JSON.stringify(piece))
}

test('a scripted model uses all four kinds of block from two devices, and each request extends the last', async () => {
  const open = (actor) => openMemory({ schema, space: 'u1', source: 'stated', actor })
  const memories = [await open('phone'), await open('server')]
  const [phone, server] = memories
  server.set('persona', 'You are a travel agent.')
  server.set('kb.refunds', 'A cancelled flight is refunded within 14 days.')
  server.set('skill.rebook', '# Rebook a flight\nFirst ask for the booking code.')
  phone.set('pad', 'trip: Rome\nbudget: 500\n')
  exchange(...memories)

  const turns = []
  /** Every step runs on the other device, with a new agent and thread handle, as after a restart. */
  const next = async () => {
    exchange(...memories)
    const device = chat({ memory: memories[turns.length % 2] })
    turns.push(await device.prepare())
    return device
  }
  const modelCalls = async (...calls) => {
    const { agent, thread, turn } = await next()
    const content = calls.map(([name, input], index) => ({
      type: 'tool-call',
      id: `call_${turns.length}_${index}`,
      name,
      input,
    }))
    thread.append({ role: 'assistant', content })
    const results = await Promise.all(content.map((call) => agent.run(call, turn)))
    thread.append({ role: 'tool', content: results })
    return results
  }
  const newest = () => shownIn({ system: [], messages: turns.at(-1).messages.slice(turns.at(-2).messages.length) })

  chat({ memory: phone }).thread.append({
    role: 'user',
    content: 'I live in Lisbon and my flight was cancelled. Always keep answers short.',
  })
  const [policy] = await modelCalls(['search', { block: 'handbook', query: 'refund for cancelled flights' }])
  expect([policy.output, shownIn(turns[0])]).toEqual([
    expect.stringContaining('14 days'),
    expect.stringContaining('travel agent'),
  ])
  await modelCalls(
    ['load', { block: 'skills', name: 'rebook' }],
    ['remember', { key: 'city', value: 'Lisbon', quote: 'I live in Lisbon' }],
    ['remember', { key: 'rules', value: 'Keep answers short', quote: 'Always keep answers short' }],
  )
  const [denied] = await modelCalls(['edit', { block: 'persona', action: 'rewrite', target: '', text: 'A pirate.' }])
  expect(denied.isError).toBe(true)
  for (const text of ['booking code', 'Lisbon', 'Keep answers short']) expect(newest()).toContain(text)

  await modelCalls(['edit', { block: 'scratch', action: 'replace', target: 'Rome', text: 'Rome (cancelled)' }])
  phone.set('pad', 'trip: Rome\nbudget: 650\n')
  await modelCalls(
    ['unload', { block: 'skills', name: 'rebook' }],
    ['edit', { block: 'scratch', action: 'insert', target: '', text: 'refund: due' }],
  )
  expect(newest()).toMatch(/Rome \(cancelled\)\n {2}budget: 650/)

  const { thread } = await next()
  expect(newest()).toContain('skills/rebook')
  thread.append({ role: 'assistant', content: 'Your refund comes within 14 days.' })
  thread.append({ role: 'user', content: 'Thanks. Please forget my city.' })
  await modelCalls(['forget', { key: 'city', value: '', quote: 'forget my city' }])
  await next()

  expect(turns.map((turn) => turn.rebase)).toEqual(Array(8).fill(undefined))
  for (const format of [toAnthropic, toOpenAI]) {
    const requests = turns.map((turn) => piecesOf(format(turn)))
    requests.slice(1).forEach((request, index) => {
      expect(request.slice(0, requests[index].length)).toEqual(requests[index])
    })
  }
  for (const memory of memories) {
    expect([memory.get('pad'), memory.get('city')]).toEqual([
      'trip: Rome (cancelled)\nbudget: 650\nrefund: due\n',
      undefined,
    ])
    await memory.close()
  }
})
