// What the user has said: the same facts and the same last messages, after more or less history.
import { defineSchema, fact, openMemory } from 'factweave'
import { loadThread, openThread } from 'factweave/prompt'
import { z } from 'zod'
import { seeded } from '../../support/random.js'

export const schema = defineSchema({ 'fact.*': fact(z.string()), 'secret.*': fact(z.string()) })
export const SPACE = 'user'
export const FACTS = 5000
export const USUAL_MESSAGES = 3000
export const SECRETS = 5
export const TURN = { instructions: 'Be brief.', tokenBudget: 2000 }

const TURNS_PER_THREAD = 5
/** Before the last `USUAL_MESSAGES`, these keep the writing short. They lessen journals and summaries, not messages. */
const EARLY = { prepareEvery: 50, compactEvery: 5000 }
const RECENT = { prepareEvery: 1, compactEvery: 100 }

export const open = (options) => openMemory({ schema, space: SPACE, source: 'stated', ...options })

const SYLLABLES = [...'bdfgklmnprstvz'].flatMap((start) => [...'aiou'].map((vowel) => start + vowel))
const wordOf = (rank: number) => (rank < 56 ? '' : wordOf(Math.floor(rank / 56))) + SYLLABLES[rank % 56]

/** Words from a vocabulary of 50,000, as often as Zipf's law has them. */
export function words(random, length: number): string {
  let text = ''
  while (text.length < length) text += `${wordOf(Math.floor(50_000 ** random()))} `
  return text.trim()
}

/** Returns how many messages it wrote. One turn in five calls a tool. */
async function takeTurn(thread, random, number: number, isPrepared: boolean): Promise<number> {
  thread.append({ role: 'user', content: words(random, 150) })
  if (isPrepared) await thread.prepare(TURN)
  const callsTool = number % 5 === 2
  if (callsTool) {
    const call = { id: `call-${number}`, name: 'look_up' }
    thread.append({ role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] })
    thread.append({ role: 'tool', content: [{ type: 'tool-result', ...call, output: words(random, 2000) }] })
  }
  thread.append({ role: 'assistant', content: words(random, 900) })
  return callsTool ? 4 : 2
}

/** Writes a space through a real device. Returns the id of its last thread. */
export async function live(url: string, shape: 'short' | 'endless', messages: number): Promise<string> {
  const memory = await open({ url })
  const sync = () => memory.sync({ timeoutMs: 600_000 })
  const ofFacts = seeded(1)
  for (let index = 0; index < FACTS; index++) memory.set(`fact.${index}`, words(ofFacts, 30))
  let thread = openThread(memory, 'chat')
  const eras = [
    { ...EARLY, name: 'early', count: messages - USUAL_MESSAGES, random: seeded(2) },
    { ...RECENT, name: 'recent', count: USUAL_MESSAGES, random: seeded(3) },
  ]
  for (const { name, count, random, prepareEvery, compactEvery } of eras) {
    const compact = () => shape === 'endless' && thread.compact({ summarize: () => words(random, 3000), keep: 6 })
    for (let turn = 0, written = 0; written < count; turn++) {
      if (shape === 'short' && turn % TURNS_PER_THREAD === 0) thread = openThread(memory, `${name}-${turn}`)
      if (turn % compactEvery === compactEvery - 1 || (name === 'recent' && turn === 0)) await compact()
      // Between early compactions, an endless thread is longer than any request.
      const isPrepared = turn % prepareEvery === 0 && (name === 'recent' || shape === 'short')
      written += await takeTurn(thread, random, turn, isPrepared)
      if (turn % 2000 === 0) await sync()
    }
  }
  // Each is shown to the model in a thread of its own, so that its erasure reaches the same records in every space.
  for (let index = 0; index < SECRETS; index++) {
    memory.set(`secret.${index}`, `secret number ${index}`)
    const confided = openThread(memory, `secret-${index}`)
    confided.append({ role: 'user', content: 'Hello' })
    await confided.prepare({ filter: (key) => key === `secret.${index}` })
  }
  await takeTurn(thread, seeded(4), 0, true)
  await sync()
  await memory.close()
  return thread.id
}

export async function prepareTurn(memory, id: string) {
  const thread = await loadThread(memory, id)
  thread.append({ role: 'user', content: 'Where should I eat?' })
  await thread.prepare(TURN)
  return thread
}
