import { openThread } from 'factweave/prompt'
import type { Companion } from '../shared/schema.js'

const DAY_MS = 86_400_000
const YEARS = 3
const CHATS = 52 * 2 * YEARS
const TURNS = 8
const CHATS_PER_UPLOAD = 10

const TOPICS = [
  'a weekend away',
  'the garden',
  'a birthday dinner',
  'the tax return',
  'a running plan',
  'a new bike',
  'Spanish verbs',
]
const ADVICE = [
  'Start with what has a deadline, and leave the rest for a quiet evening.',
  'Write down what it may cost, and add a fifth for what you have not thought of.',
  'Ask someone who has done it before, as that saves more time than any list.',
  'Keep the first step small enough to do today, and decide on the next one afterwards.',
  'If the weather turns, move it by a week rather than rush it.',
  'Last time you wished that you had booked earlier, so do that first.',
  'Put a reminder in your calendar, and tell me afterwards how it went.',
]

/** Fills a space with made-up chats, two a week up to yesterday. */
export async function writeYears(memory: Companion): Promise<{ years: number; chats: number; messages: number }> {
  const start = Date.now() - YEARS * 365 * DAY_MS
  memory.commit(
    (tx) => {
      tx.set('name', 'Sam')
      tx.set('city', 'Lisbon')
      tx.add('allergies', 'peanuts')
    },
    { saidAt: start },
  )
  for (let chat = 0; chat < CHATS; chat++) {
    const topic = TOPICS[chat % TOPICS.length] as string
    const thread = openThread(memory, `chat-${chat}`)
    const day = start + Math.round(((chat + 0.5) / CHATS) * YEARS * 365) * DAY_MS
    for (let turn = 0; turn < TURNS; turn++) {
      const saidAt = day + turn * 60_000
      const advice = [0, 1, 2].map((index) => ADVICE[(chat + turn + index) % ADVICE.length]).join(' ')
      thread.append({ role: 'user', content: `${turn ? 'And what next for' : 'Help me with'} ${topic}?` }, { saidAt })
      thread.append({ role: 'assistant', content: advice }, { saidAt, source: 'inferred' })
    }
    thread.setInfo({ title: topic.replace(/^./, (letter) => letter.toUpperCase()) })
    if (chat % CHATS_PER_UPLOAD === 0) await memory.sync()
  }
  await memory.sync()
  return { years: YEARS, chats: CHATS, messages: CHATS * TURNS * 2 }
}
