import { fork } from 'node:child_process'
import { loadThread, startReply } from 'factweave/prompt'
import { postgresStore } from 'factweave/server'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { promptOf } from '../integrations/provider-mock.js'
import { startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { resultsIn, startModel } from './model.js'
import { shopAssistant } from './shop.js'
import { chatOn, gate, said, shows, streamed, workerOn } from './support.js'

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

async function twoNodes() {
  const url = await cluster.createDatabase()
  return Promise.all([0, 1].map(() => startServer({ store: postgresStore(url) })))
}

const until = (thread, holds) =>
  new Promise((resolve) => {
    const look = () => holds() && resolve(stop())
    const stop = thread.subscribe(look)
    look()
  })

test('in 1,000 races among three workers on two nodes, each message gets one reply', { timeout: 300_000 }, async () => {
  const [one, two] = await twoNodes()
  const [spaces, rounds] = [10, 100]
  const wins = [0, 0, 0]
  const race = async (space) => {
    const user = await chatOn(one.url, { space })
    const workers = [
      await workerOn(one.server, { space }),
      await workerOn(two.server, { space }),
      await chatOn(two.url, { space, actor: 'worker' }),
    ]
    for (let round = 0; round < rounds; round++) {
      await user.thread.ask(`Q${round}`).receipt.synced()
      // In every other race all three start level. In the rest, one may start just as another finishes.
      if (round % 2) await Promise.all(workers.map(({ memory }) => memory.sync()))
      const answer = async ({ thread }, index) => {
        const reply = await startReply(thread, { offline: false })
        if (!reply) return
        wins[index]++
        reply.write(`A${round}`)
        await reply.finish()
      }
      await Promise.all(workers.map(answer))
      await until(user.thread, () => !user.thread.live)
    }
    await user.memory.sync()
    expect(said(user.thread)).toEqual(Array.from({ length: rounds }, (_, at) => [`Q${at}`, `A${at}`]).flat())
  }
  await Promise.all(Array.from({ length: spaces }, (_, at) => race(`u${at}`)))
  expect(wins[0] + wins[1] + wins[2]).toBe(spaces * rounds)
  expect(wins.filter(Boolean).length).toBeGreaterThan(1)
  expect([one.errors, two.errors]).toEqual([[], []])
})

test('two nodes that follow the feed give one reply to each question', async () => {
  const nodes = await twoNodes()
  let replies = 0
  for (const { server } of nodes)
    server.answer(async ({ memory, threadId, signal }) => {
      const reply = await startReply(await loadThread(memory, threadId), { signal })
      replies += reply ? 1 : 0
      await reply?.finish({ role: 'assistant', content: 'A' })
    })
  const converse = async (at) => {
    const { thread } = await chatOn(nodes[at % 2].url, { space: `u${at}` })
    for (let round = 0; round < 5; round++) {
      thread.ask('Q')
      await until(thread, () => !thread.live)
    }
    return said(thread).join('')
  }
  expect(await Promise.all([0, 1, 2, 3, 4, 5].map(converse))).toEqual(Array(6).fill('QA'.repeat(5)))
  expect([replies, ...nodes.map(({ errors }) => errors)]).toEqual([30, [], []])
})

test('a reply streams to the other node, to a late joiner there too, and stops from there', async () => {
  const [one, two] = await twoNodes()
  const user = await chatOn(two.url)
  await user.thread.ask('Q').receipt.synced()
  const reply = await startReply((await workerOn(one.server)).thread)
  const long = 'é'.repeat(20_000)
  reply.write(long)
  await expect.poll(() => streamed(user.thread)).toBe(long)
  await user.memory.close()
  reply.write('!')
  const late = await chatOn(two.url)
  await expect.poll(() => streamed(late.thread)).toBe(`${long}!`)
  late.thread.stop()
  await expect.poll(() => reply.signal.reason?.code).toBe('stopped')
  await shows(late.thread, ['Q', `${long}! (stopped)`])
})

test('after kill -9, another node finishes: no tool runs twice, and its request extends the last', async () => {
  const url = await cluster.createDatabase()
  const mock = await startModel((_, count) => [{ tool: 'charge' }, { tool: 'ship' }, 'Done'][count - 1])
  onTestFinished(mock.close)
  const { server, url: address, errors } = await startServer({ store: postgresStore(url) })
  const child = fork(new URL('answering-node.ts', import.meta.url), [url, mock.baseURL], {
    execArgv: ['--import', 'tsx'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const [runs, shipping] = [[], gate()]
  child.on('message', (name) => runs.push(name) === 2 && shipping.open())
  const { thread } = await chatOn(address)
  thread.ask('Buy it')
  await shipping
  shopAssistant(mock.baseURL, (name) => runs.push(name)).serve(server)
  child.kill('SIGKILL')

  await expect.poll(() => [said(thread).at(-1), thread.live]).toEqual(['Done', undefined])
  expect([runs, errors, mock.requests.length]).toEqual([['charge', 'ship'], [], 3])
  expect(resultsIn(mock.requests[2])).toMatchObject([{ is_error: true, content: expect.stringMatching(/is unknown/) }])
  const [, last, next] = mock.requests.map(promptOf)
  expect(next.slice(0, last.length)).toBe(last)
})
