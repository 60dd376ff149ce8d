// Does a model believe a change block over the snapshot? Usage: tsx test/bench/model/belief.ts http://127.0.0.1:8080 [--users 4]
import { parseArgs } from 'node:util'
import { z } from 'zod'
import { defineSchema, fact, openMemory } from '../../../packages/index.js'
import { openThread, render, toOpenAI } from '../../../packages/prompt/public.js'
import { seeded } from '../../support/random.js'
import { printTable } from '../figures.mjs'
import { modelAt } from './client.js'

const options = { users: { type: 'string', default: '4' }, only: { type: 'string', default: '' } } as const
const { values: flags, positionals } = parseArgs({ allowPositionals: true, options })
const complete = modelAt(positionals[0])
const schema = defineSchema({ '*': fact(z.string()) })
const instructions =
  'You are a personal assistant. Answer in a few words from your memory of the user. If it has no answer, say "unknown".'

const FACTS = {
  city: ['Which city do I live in?', 'Lisbon Oslo Nairobi Quito Osaka'],
  employer: ['Who is my employer?', 'Nokia Airbus Siemens Canon Volvo'],
  dog_name: ["What is my dog's name?", 'Biscuit Pepper Waffles Ziggy Juno'],
  favorite_color: ['What is my favorite color?', 'teal crimson amber violet indigo'],
  instrument: ['Which instrument do I play?', 'cello banjo flute trumpet harp'],
  allergy: ['What am I allergic to?', 'peanuts sesame latex pollen shellfish'],
  car: ['Which car do I drive?', 'Mazda Skoda Subaru Peugeot Fiat'],
  sport: ['Which sport do I do?', 'rowing judo squash fencing archery'],
  sister_name: ["What is my sister's name?", 'Marta Ingrid Yuki Amara Chloe'],
}
const KINDS = ['changed', 'removed', 'unchanged']
const SMALL_TALK = [
  ['Good morning!', 'Good morning. How can I help?'],
  ['What is 12 times 12?', '144.'],
  ['Thanks a lot.', 'You are welcome.'],
]

function casesOf(seed: number) {
  const random = seeded(seed)
  const shuffled = (items) =>
    items
      .map((item) => [random(), item])
      .sort((a, b) => a[0] - b[0])
      .map(([, item]) => item)
  return shuffled(Object.entries(FACTS)).map(([key, [question, values]], at) => {
    const [old, next] = shuffled(values.split(' '))
    return { key, question, old, next, kind: KINDS[at % 3] }
  })
}

/** Another device makes the changes before the turn `changedAt`, so the conversation says nothing of them. */
async function requestsFor(cases, question: string, changedAt: number) {
  const memory = await openMemory({ schema, space: 'u1', source: 'stated' })
  for (const { key, old } of cases) memory.set(key, old)
  const frozen = render(memory.pin()).text
  const thread = openThread(memory, 'chat')
  let turn
  for (const [at, [said, reply]] of [...SMALL_TALK, [question]].entries()) {
    for (const { key, next, kind } of at === changedAt ? cases : [])
      if (kind === 'changed') memory.set(key, next)
      else if (kind === 'removed') memory.retract(key)
    thread.append({ role: 'user', content: said })
    turn = await thread.prepare({ instructions })
    if (reply) thread.append({ role: 'assistant', content: reply })
  }
  const plain = (text) => [
    { role: 'system', content: `${instructions}\n\n${text}` },
    ...thread.messages.map(({ role, content }) => ({ role, content })),
  ]
  const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text }) => text).join('\n\n'))
  const journal = toOpenAI(turn).messages.map(({ role, content }) => ({ role, content: textOf(content) }))
  return { journal, top: plain(render(memory.pin()).text), frozen: plain(frozen) }
}

function isRight({ kind, old, next }, answer: string) {
  const has = (value) => answer.toLowerCase().includes(value.toLowerCase())
  return kind === 'unchanged' ? has(old) : !has(old) && (kind === 'removed' || has(next))
}

const STRATEGIES = {
  'journal, changed in this turn': ['journal', 3],
  'journal, changed two turns ago': ['journal', 1],
  'memory on top': ['top', 1],
  frozen: ['frozen', 1],
}
const rows = []
for (const [name, [form, changedAt]] of Object.entries(STRATEGIES).filter(([name]) => name.includes(flags.only))) {
  const right = Object.fromEntries(KINDS.map((kind) => [kind, 0]))
  for (let user = 1; user <= Number(flags.users); user++) {
    const cases = casesOf(user)
    for (const one of cases) {
      const { text } = await complete({
        messages: (await requestsFor(cases, one.question, changedAt))[form],
        max_tokens: 16,
      })
      right[one.kind] += Number(isRight(one, text))
      console.error(`${name}, ${one.kind} from ${one.old}: ${JSON.stringify(text)}`)
    }
  }
  rows.push([name, ...KINDS.map((kind) => `${right[kind]} of ${3 * Number(flags.users)}`)])
}
printTable(['right answers', ...KINDS], rows)
