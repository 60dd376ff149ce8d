import { expect, onTestFinished, test } from 'vitest'
import { linesOf } from '../presence/support.js'
import { startPostgres } from '../support/postgres.js'
import { released, today } from './builds.js'
import { expectConverged, openDevice, serve } from './devices.js'

test('presence leaves released clients and servers working, on one PostgreSQL', async () => {
  const cluster = await startPostgres()
  onTestFinished(() => cluster.stop())
  const database = await cluster.createDatabase()
  const start = (build, store = build.postgresStore(database)) => serve(build, { auth: false, store })
  const open = (build, { url }, actor) => openDevice(build, { space: 'u1', url, actor })
  const [one, two] = [await start(today), await start(today)]
  const [ana, ben, oldPhone] = [
    await open(today, one, 'ana'),
    await open(today, two, 'ben'),
    await open(released, one, 'old phone'),
  ]
  const [anas, bens] = [ana, ben].map(({ memory }) => today.presence(memory))
  anas.set('typing')
  await expect.poll(() => linesOf(bens.peers)).toEqual(['ana: "typing"'])

  // These start once presence has been used, and the second has a store of the released shape.
  const [oldNode, oldStore] = [await start(released), await start(today, released.postgresStore(database))]
  const others = [
    await open(today, oldNode, 'cy'),
    await open(today, oldStore, 'di'),
    await open(today, oldStore, 'ed'),
  ]
  const [cys, dis] = others.map(({ memory }) => today.presence(memory))
  cys.set('unseen')
  const devices = [ana, ben, oldPhone, ...others]
  for (const { memory } of devices) memory.increment('steps')
  await expectConverged(...devices)
  oldPhone.memory.disconnect()
  oldPhone.memory.connect()
  await oldPhone.memory.sync()

  await expect.poll(() => linesOf(dis.peers)).toEqual(['ed: undefined'])
  expect([linesOf(anas.peers), cys.peers]).toEqual([['ben: undefined'], []])
  expect([oldPhone.memory.get('steps'), devices.flatMap(({ errors }) => errors)]).toEqual([6, []])
})
