import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { defineSchema, erase, fact, openMemory } from 'factweave'
import { learn, search, searchHistory } from 'factweave/agent'
import { listThreads, loadThread, loadThreads, openThread, toAnthropic, toGemini, toOpenAI } from 'factweave/prompt'
import { exportMemory, importMemory } from 'factweave/transfer'
import fc from 'fast-check'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { checkAnthropic, checkChat, checkGemini } from '../../../../test/prompt/provider-rules.js'
import { chatGptChat, longExport, START, zipOf } from '../../../../test/support/chat-exports.js'
import { exchange, localMemory, withCode } from '../../../../test/support/local-memory.js'
import { outsideData } from '../../../../test/support/outside-data.js'
import { startServer } from '../../../../test/support/server.js'
import { tempDir } from '../../../../test/support/temp-dir.js'
import { replicaOf } from '../../../core/index.js'
import { importMemory as importInBrowser } from '../public.js'

const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8')
const schema = defineSchema({ city: fact(z.string()) })
const texts = (messages) => messages.map(({ content }) => content)
const shown = (memory, id) => texts(openThread(memory, id).messages)

async function imported(content, options = {}) {
  const memory = localMemory(schema)
  const summary = await importMemory(memory, Array.isArray(content) ? JSON.stringify(content) : content, options)
  return { memory, summary }
}

test('a ChatGPT export keeps its branches, titles and times, and names what it leaves out', async () => {
  const { memory, summary } = await imported(fixture('chatgpt.json'))
  expect(summary).toEqual({
    format: 'chatgpt',
    dryRun: false,
    found: { conversations: 2, messages: 9 },
    added: 9,
    unchanged: 0,
    warnings: [
      'Left out: 1 conversation (with nothing said).',
      'Left out: 3 messages (custom instructions, calls of tools, results of tools).',
      'Left out: 3 pieces of content ("thoughts", "audio_asset_pointer", "hologram").',
      'Left out: 1 attachment (pictures).',
    ],
  })
  expect(listThreads(memory)).toEqual([
    { id: 'chatgpt:voice', title: 'Spoken', archived: true, messageCount: 3, updatedAt: 1_710_000_003_000 },
    { id: 'chatgpt:trip', title: 'Três dias', messageCount: 6, updatedAt: 1_700_000_090_000 },
  ])
  const thread = openThread(memory, 'chatgpt:trip')
  expect(thread.messages.map(({ role, content, saidAt }) => [role, content, saidAt])).toEqual([
    ['user', 'I live in Porto. Where can I go?', 1_700_000_010_250],
    ['assistant', 'Try Braga. ([Guide](https://example.com))', 1_700_000_030_000],
    ['user', 'By train?', 1_700_000_060_000],
    ['assistant', 'Yes, in an hour.', 1_700_000_070_000],
  ])
  const versions = thread.siblings(thread.messages[2].id)
  expect(texts(versions)).toEqual(['By train?', 'By bus?'])
  thread.checkout(versions[1].id)
  expect(texts(thread.messages).slice(2)).toEqual(['By bus?', 'Also.'])
  expect(shown(memory, 'chatgpt:voice')).toEqual([
    '[File: picture]',
    'What is this?',
    '<document name="notes">\nA heron\n</document>',
  ])
})

test('a Claude export, with parents or as the earlier list in no order', async () => {
  const { memory, summary } = await imported(fixture('claude.json'))
  expect(summary).toMatchObject({ format: 'claude', found: { conversations: 2, messages: 8 } })
  expect(summary.warnings).toEqual([
    'Left out: 3 pieces of content ("thinking", "tool_use", "tool_result").',
    'Left out: 1 attachment (files that the export only names).',
  ])
  const thread = openThread(memory, 'claude:tree')
  expect([thread.info, texts(thread.messages)]).toEqual([
    { title: 'Bees', pinned: true },
    [
      'Sum this up\n\n<document name="hive.txt">\nTwo queens\n</document>',
      'Here it is.\n\n<document name="Summary">\nA split is due\n</document>',
      'Thank you',
    ],
  ])
  expect(texts(thread.siblings(thread.messages[2].id))).toEqual(['Thanks', 'Thank you'])
  expect(shown(memory, 'claude:list')).toEqual(['One', 'Two', 'Three', 'Four'])
})

test('any tree shows the branch that the user was on, and each other one when it is checked out', async () => {
  const tree = fc.array(fc.tuple(fc.nat(), fc.nat(20), fc.boolean()), { minLength: 1, maxLength: 14 })
  const property = fc.asyncProperty(tree, fc.nat(), fc.nat(), async (nodes, leaf, cut) => {
    const parents = nodes.map(([pick], index) => (pick % (index + 1)) - 1)
    const pathTo = (index) => (index < 0 ? [] : [...pathTo(parents[index]), `m${index}`])
    const leaves = [...nodes.keys()].filter((index) => !parents.includes(index))
    const current = leaves[leaf % leaves.length]
    const rows = nodes.map(([, at, isUser], index) => [
      `m${index}`,
      `m${parents[index]}`,
      isUser ? 'user' : 'assistant',
      at,
    ])
    // An earlier export had only some of it.
    const { memory } = await imported([chatGptChat('c', rows.slice(0, 1 + (cut % nodes.length)))])
    await importMemory(memory, JSON.stringify([chatGptChat('c', rows)]))
    const whole = (await imported([chatGptChat('c', rows, { current_node: `m${current}` })])).memory
    expect(shown(whole, 'chatgpt:c')).toEqual(pathTo(current))
    for (const one of [memory, whole]) {
      const records = replicaOf(one).ledger.records('message', 'chatgpt:c')
      expect(records).toHaveLength(nodes.length)
      for (const index of leaves) {
        const thread = openThread(one, 'chatgpt:c')
        thread.checkout(records.find(({ value }) => value.text === `m${index}`).value.id)
        expect(texts(thread.messages)).toEqual(pathTo(index))
      }
    }
  })
  await fc.assert(property, { seed: 18, numRuns: 60 })
})

const chain = (...ids) => ids.map((id, index) => [id, ids[index - 1], index % 2 ? 'assistant' : 'user', index])

test('a later export adds only what is new, and leaves alone what was done here', async () => {
  const { memory } = await imported([chatGptChat('a', chain('q1', 'a1')), chatGptChat('b', chain('secret', 'ok'))])
  const thread = openThread(memory, 'chatgpt:a')
  thread.setInfo({ title: 'Mine' })
  thread.append({ role: 'user', content: 'said here' })
  erase(memory, { thread: 'chatgpt:b' })
  const later = JSON.stringify([
    chatGptChat('a', chain('q1', 'a1', 'q2', 'a2')),
    chatGptChat('b', chain('secret', 'ok')),
  ])
  const warnings = ['Left out: 2 messages (erased here).']
  expect(await importMemory(memory, later)).toMatchObject({ added: 2, unchanged: 2, warnings })
  expect(shown(memory, 'chatgpt:a')).toEqual(['q1', 'a1', 'q2', 'a2', 'said here'])
  expect(listThreads(memory).map(({ title }) => title)).toEqual(['Mine'])
  erase(memory, { thread: 'chatgpt:a', message: openThread(memory, 'chatgpt:a').messages[2].id })
  const before = exportMemory(memory)
  expect(await importMemory(memory, later)).toMatchObject({ added: 0 })
  expect(exportMemory(memory)).toBe(before)
})

test('two devices that import one export offline show each message once', async () => {
  const [a, b] = [await imported(fixture('chatgpt.json')), await imported(fixture('chatgpt.json'))]
  const expected = shown(a.memory, 'chatgpt:trip')
  exchange(a.memory, b.memory)
  expect([shown(a.memory, 'chatgpt:trip'), shown(b.memory, 'chatgpt:trip')]).toEqual([expected, expected])
})

test('an imported thread owes no reply, and is searched, learned from and continued', async () => {
  const { memory } = await imported(fixture('chatgpt.json'))
  await importMemory(memory, fixture('claude.json'))
  await importMemory(memory, JSON.stringify([chatGptChat('odd', [['Hello', '', 'assistant', 0]])]))
  expect(search(memory, 'Braga')[0].text).toContain('Try Braga')
  const change = { action: 'add', key: 'city', value: 'Porto', quote: 'I live in Porto' }
  await learn(openThread(memory, 'chatgpt:trip'), { generate: async () => ({ changes: [change] }) })
  expect(memory.explain('city').standing).toMatchObject([{ value: 'Porto', saidAt: 1_700_000_010_250 }])
  for (const { id } of listThreads(memory)) {
    const thread = openThread(memory, id)
    expect(thread.live).toBeUndefined()
    thread.append({ role: 'user', content: 'Go on' })
    const turn = await thread.prepare()
    checkAnthropic(toAnthropic(turn))
    checkChat(toOpenAI(turn))
    checkGemini(toGemini(turn))
  }
})

test('a zip or its folder, with the conversations in several files, and one of them in two', async () => {
  const files = {
    'export/conversations-10.json': JSON.stringify([chatGptChat('a', chain('q1', 'a1', 'q2').slice(2))]),
    'export/conversations-9.json': JSON.stringify([chatGptChat('a', chain('q1', 'a1')), chatGptChat('b', chain('x'))]),
    'export/conversations-11.json': '[]',
    'export/shared_conversations.json': '[{}]',
    'export/file-1.png': 'x',
    'export/file-2.png': 'x',
    '__MACOSX/export/._conversations-9.json': 'x',
  }
  const folder = tempDir()
  mkdirSync(join(folder, 'export'))
  for (const name of Object.keys(files).slice(0, -1)) writeFileSync(join(folder, name), files[name])
  writeFileSync(join(folder, 'a.zip'), zipOf(files))
  const places = ['a.zip', 'export'].map((name) => pathToFileURL(join(folder, name)))
  // As tar packs a folder.
  const dotted = zipOf(Object.fromEntries(Object.entries(files).map(([name, text]) => [`./${name}`, text])))
  for (const content of [zipOf(files), dotted, new Blob([zipOf(files)]), ...places]) {
    const { memory, summary } = await imported(content)
    expect(summary.found).toEqual({ conversations: 2, messages: 4 })
    expect(summary.warnings).toEqual([expect.stringMatching(/^Left out: 3 other files.*shared_conversations\.json/)])
    expect(summary.warnings[0]).toContain('"*.png": 2')
    expect(shown(memory, 'chatgpt:a')).toEqual(['q1', 'a1', 'q2'])
  }
  await expect(importInBrowser(localMemory(schema), zipOf(files))).rejects.toThrow(/Only Node can open a zip/)
  expect((await importInBrowser(localMemory(schema), new Blob([fixture('claude.json')]))).added).toBe(8)
})

test('one conversation alone, one on each line, or a list in a wrapper', async () => {
  const [a, b] = [chatGptChat('a', chain('q')), chatGptChat('b', chain('q'))].map((chat) => JSON.stringify(chat))
  expect((await imported(a)).summary.added).toBe(1)
  expect((await imported(`\`\`\`json\n[${a}]\n\`\`\``)).summary.added).toBe(1)
  expect((await imported(`${a}\n${b}\n`)).summary.added).toBe(2)
  const { summary } = await imported(`{"user":{},"conversations":[${a},${b}]}`)
  expect(summary).toMatchObject({ added: 2, warnings: ['Left out: 1 field ("user").'] })
  expect((await imported('{"mapping":{"a":"b"}}')).summary.format).toBe('json')
})

test('an odd conversation costs no other, and an odd message nothing of its own', async () => {
  const long = '🐝'.repeat(300_000)
  const dated = chatGptChat('dated', chain('q', 'a'))
  dated.mapping.a.message.create_time = 'soon'
  const circle = chatGptChat('circle', [...chain('q'), ['x', 'y', 'user', 1], ['y', 'x', 'user', 1]])
  const { memory, summary } = await imported([
    dated,
    circle,
    { title: 'Lost' },
    chatGptChat('long', [['q', '', 'user', 0, `a${long}`]]),
  ])
  expect(summary.warnings).toEqual([
    expect.stringMatching(/1 conversation \("Lost", with no "mapping"/),
    expect.stringMatching(/2 messages.*circle of parents/),
    expect.stringMatching(/1 time that cannot be read.*"soon"/),
    expect.stringMatching(/Cut into several: 1 message/),
  ])
  expect(openThread(memory, 'chatgpt:dated').messages.map(({ saidAt }) => saidAt)).toEqual([START * 1000, START * 1000])
  const pieces = shown(memory, 'chatgpt:long')
  expect(pieces.join('') === `a${long}` && pieces.every((piece) => piece.isWellFormed())).toBe(true)
})

const sound = () => JSON.stringify([chatGptChat('a', chain('q')), chatGptChat('b', chain('café'))])
const flipped = () =>
  Buffer.from(
    zipOf({ 'conversations.json': sound() }, { stored: true }).toString('latin1').replace('"q"]', '"z"]'),
    'latin1',
  )

test.each([
  ['cut short', () => sound().slice(0, -20), /in conversation 2, is not valid JSON: .*cut short/],
  ['a stray comma', () => sound().replace(/]$/, ',]'), /a comma with nothing after it/],
  ['Latin-1', () => Buffer.from(sound(), 'latin1'), /not valid UTF-8/],
  ['a number in the list', () => sound().replace(/]$/, ',0]'), /entry 3 is not a conversation/],
  ['deep nesting', () => sound().replace(/]$/, `,${'['.repeat(5000)}`), /too deep/],
  ['a zip that is cut short', () => zipOf({ 'conversations.json': sound() }).subarray(0, 200), /Download it again/],
  ['a zip with a changed byte', flipped, /"conversations.json": .*checksum/],
  ['a zip of something else', () => zipOf({ 'a.docx': 'x' }), /no conversations.json, only "a.docx"/],
  [
    'a bad second file',
    () => zipOf({ 'conversations-0.json': sound(), 'conversations-1.json': '' }),
    /-1.json": .*empty/,
  ],
])('%s changes nothing, and the error names the cause', async (_, content, message) => {
  const memory = localMemory(schema)
  await expect(importMemory(memory, content())).rejects.toThrow(withCode('malformed', message))
  expect(listThreads(memory)).toEqual([])
})

test('a long export goes through a device that keeps little of it, and a stopped import goes on', async () => {
  const { url, server } = await startServer()
  const open = async () => {
    const memory = await openMemory({ schema, space: 'u', url, history: 'on-demand' })
    onTestFinished(() => memory.close())
    return memory
  }
  const [content, first, stop] = [[...longExport(60, 10, 16_000)].join(''), await open(), new AbortController()]
  const onProgress = ({ done, total }) => done > total / 3 && stop.abort()
  await expect(importMemory(first, content, { signal: stop.signal, onProgress })).rejects.toThrow(
    withCode('aborted', /messages are stored/),
  )
  const second = await open()
  const [progress, held] = [[], []]
  const summary = await importMemory(second, content, {
    onProgress({ done, total }) {
      progress.push(done / total)
      held.push(replicaOf(second).ledger.held.length)
    },
  })
  expect([summary.added + summary.unchanged, summary.added > 0, summary.unchanged > 0]).toEqual([600, true, true])
  expect([progress, progress.at(-1)]).toEqual([[...progress].sort((a, b) => a - b), 1])
  expect(Math.max(...held)).toBeLessThan(content.length * 0.6)
  const peer = await server.open({ schema, space: 'u', actor: 'importer', history: 'on-demand' })
  expect(await importMemory(peer, content)).toMatchObject({ added: 0, unchanged: 600 })
  expect(await importMemory(peer, fixture('chatgpt.json'))).toMatchObject({ added: 9 })
  const reader = await open()
  expect((await loadThreads(reader, { limit: 2 })).threads.map(({ id }) => id)).toEqual(['chatgpt:c59', 'chatgpt:c58'])
  expect((await loadThread(reader, 'chatgpt:c0')).messages).toHaveLength(10)
  expect((await searchHistory(reader, 'Braga')).hits[0].text).toContain('Try Braga')
})

const folder = outsideData('imports')
describe.skipIf(!folder)('public samples', () => {
  test.each([
    ['chatgpt-conversations.json', { conversations: 7, messages: 35 }],
    ['claude-conversations.json', { conversations: 1, messages: 2 }],
    ['claude-artifacts.json', { conversations: 1, messages: 20 }],
  ])('%s', async (name, found) => {
    const { memory, summary } = await imported(pathToFileURL(join(folder, name)))
    expect(summary.found).toEqual(found)
    for (const { id, messageCount } of listThreads(memory))
      expect(openThread(memory, id).messages.map(({ role }) => role)).toEqual(
        Array.from({ length: messageCount }, (_, index) => (index % 2 ? 'assistant' : 'user')),
      )
  })
})
