import { expect, test } from 'vitest'
import { extend } from '../prompt/support.js'
import { storeManyWriters } from '../support/many-writers.js'
import { tempDir } from '../support/temp-dir.js'
import { released, today } from './builds.js'
import { openDevice, serve } from './devices.js'

test('with many writers, both versions share a thread, and a server that is rolled back still syncs them', async () => {
  const file = `${tempDir()}/store.db`
  const store = today.sqliteStore(file)
  await storeManyWriters(store, 400)
  const first = await serve(today, { auth: false, store })
  const builds = [today, released]
  const memories = []
  for (const build of builds) memories.push((await openDevice(build, { space: 'u1', url: first.url })).memory)
  const [ours, theirs] = memories
  const settle = async () => {
    for (const memory of [...memories, ...memories]) await memory.sync()
  }

  let previous
  for (const [turn, city] of ['Lisbon', 'Porto', 'Braga', 'Faro'].entries()) {
    memories[turn % 2].set('city', city, { source: 'stated' })
    await settle()
    const [thread, twin] = [turn % 2, 1 - (turn % 2)].map((index) => builds[index].openThread(memories[index], 'chat'))
    thread.append({ role: 'user', content: 'Where am I?' })
    const prepared = await thread.prepare()
    expect(extend(prepared, previous ?? prepared)).toBe(true)
    await settle()
    const repeated = await twin.prepare()
    expect([repeated.view.get('city'), repeated.view.get('steps')]).toEqual([city, 400])
    expect([extend(repeated, prepared), extend(prepared, repeated)]).toEqual([true, true])
    thread.append({ role: 'assistant', content: city })
    previous = prepared
  }
  await settle()
  expect(ours.pin().version).toMatch(/^v2/)
  expect((await ours.at(theirs.pin().version)).get('city')).toBe('Faro')

  await first.server.close()
  await serve(released, { auth: false, store: released.sqliteStore(file) }, Number(new URL(first.url).port))
  ours.set('mood', 'calm', { source: 'stated' })
  theirs.set('city', 'Evora', { source: 'stated' })
  await settle()
  expect([theirs.get('mood'), ours.get('city')]).toEqual(['calm', 'Evora'])
})
