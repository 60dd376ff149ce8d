import { setTimeout as delay } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { startServe } from '../support/cli.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { author, joined, peer } from './devices.js'

const KILLS = Number(process.env.FACTWEAVE_KILLS ?? 3)
const SPACES = ['a', 'b', 'c', 'd']

/** Writes until the socket dies. It never sends anything again, so it cannot hide a loss by healing it. */
async function load(url, space, acknowledged, name) {
  const end = await joined(url, undefined, { space })
  const user = author('user')
  for (let count = 1; ; count++) {
    const { id } = user.commit((tx) => {
      tx.increment('steps', 1)
      tx.add('todos', `${name} ${count}`)
    })
    // An erase rewrites the space's whole log, which must be as safe to interrupt as an append.
    if (count % 40 === 0) user.erase('city')
    const { seq } = await end.upload(user.take())
    if (!seq) return
    acknowledged.push({ space, id, seq })
  }
}

test('no acknowledged write is lost to kill -9 under load, and no commit is torn', {
  timeout: KILLS * 30_000,
}, async () => {
  const data = tempDir()
  const random = seeded(9)
  const acknowledged = []
  for (let kill = 0; kill < KILLS; kill++) {
    const { url, stop } = await startServe(['--data', data, '--no-auth'])
    const goal = acknowledged.length + 500
    const writers = [...SPACES, ...SPACES, ...SPACES].map((space, index) =>
      load(url, space, acknowledged, `${kill} ${index}`),
    )
    await expect.poll(() => acknowledged.length).toBeGreaterThan(goal)
    await delay(random.int(30))
    await stop('SIGKILL')
    await Promise.all(writers)
  }

  const { server } = await startServer({ data })
  for (const space of SPACES) {
    const memory = await peer(server, { space })
    const { ledger } = replicaOf(memory)
    const own = acknowledged.filter((write) => write.space === space)
    expect(own.filter(({ id, seq }) => !ledger.get(id) || seq > memory.status.covered.seq)).toEqual([])
    expect(memory.get('todos')).toHaveLength(memory.get('steps'))
  }
  if (process.env.FACTWEAVE_KILLS) console.info(`${KILLS} kills, ${acknowledged.length} acknowledged writes, 0 lost`)
})
