import { history } from 'factweave'
import { loadThread, textOf } from 'factweave/prompt'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { startDemo } from '../../../test/demo/in-process.js'
import { STORIES } from './all.js'
import { Scene } from './scene.js'

let demo
beforeAll(async () => {
  demo = await startDemo()
  vi.stubGlobal('location', new URL(demo.url)).stubGlobal('WebSocket', WebSocket)
})
afterAll(() => demo.stop())

/** Plays a story against the demo's real server. Each side of the outcome is a list of lines. */
async function play(title) {
  const scene = new Scene(
    STORIES.find((story) => story.title === title),
    0,
  )
  onTestFinished(() => scene.end())
  await scene.play()
  const { outcome, failure, seats, begun } = scene.progress
  expect([failure, begun]).toEqual([undefined, scene.story.steps.length])
  const lines = ({ findings }) => findings.map(({ value, flaw }) => [value, flaw].filter(Boolean).join(': '))
  return { scene, sides: outcome.map(lines), ...seats }
}

test('the stale tab: the record really loses the allergy, and goes when the story does', async () => {
  const { scene, sides } = await play('The stale tab')
  expect(sides).toEqual([
    ['peanuts lost', 'Lisbon'],
    ['peanuts', 'Lisbon'],
  ])
  const record = () => demo.post('record', { space: scene.space })
  expect(await (await record()).json()).toEqual({ city: 'Lisbon' })
  scene.end()
  await expect.poll(async () => (await record()).status).toBe(404)
})

test('a guess loses to an older statement', async () => {
  const { sides, browser } = await play('A wrong guess')
  expect(sides).toEqual([
    ['eats meat: wrong', 'the assistant’s guess'],
    ['vegetarian', 'what you said'],
  ])
  expect(textOf((await loadThread(browser.memory, 'chat')).messages.at(-1))).toBe('How about a vegetarian curry?')
})

test('an offline merge keeps both sides, counts each walk once, and leaves one conflict', async () => {
  const merged = ['oat milk, stamps', '5,500', '7 pm or 8 pm: you choose']
  expect((await play('An offline merge')).sides).toEqual([merged, merged])
})

test('a handoff gives the agent a write that has not synced, and its plan follows the city to the end', async () => {
  const { scene, sides, phone, browser } = await play('A handoff')
  expect(sides).toEqual([
    ['Lisbon: out of date', 'A walk around Lisbon'],
    ['Porto', 'A walk around Porto'],
  ])
  expect((await demo.post('plan', { space: scene.space, handoff: 'noise' })).status).toBe(400)
  phone.memory.set('city', 'Braga')
  await expect.poll(() => browser.memory.get('plan')).toBe('A walk around Braga')
  phone.memory.retract('city')
  await expect.poll(() => browser.memory.get('plan')).toBeUndefined()
  phone.memory.erase('city')
  await scene.meet(phone, browser)
  for (const { memory } of [phone, browser])
    expect(JSON.stringify(history(memory, 'plan'))).not.toMatch(/Lisbon|Porto|Braga/)
  expect(scene.progress.outcome).toEqual([])
})

test('a long chat keeps the cache across devices', async () => {
  expect((await play('A long chat')).sides).toEqual([
    ['8 of 15 follow-ups', '7 at full price'],
    ['15 of 15 follow-ups', 'none'],
  ])
})

test('a reply outlives its tab and its worker, and is stored once', async () => {
  const { sides, browser } = await play('A lasting reply')
  expect(sides[0]).toEqual([expect.stringMatching(/^\d+ of \d+ words: cut off$/)])
  expect(sides[1]).toEqual([expect.stringMatching(/^(\d+) of \1 words$/), 'worker 1, then worker 2'])
  expect((await loadThread(browser.memory, 'chat')).messages.map(({ role }) => role)).toEqual(['user', 'assistant'])
})

test('a new phone fetches a small part of the history, and can open the oldest chat', async () => {
  const { sides, phone } = await play('A new phone')
  expect(Number(/(\d+) times as much/.exec(sides[0][0])[1])).toBeGreaterThan(5)
  expect(phone.memory.get('name')).toBe('Sam')
  expect((await loadThread(phone.memory, 'chat-0')).messages).toHaveLength(16)
})
