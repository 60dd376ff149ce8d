import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { tempDir } from '../support/temp-dir.js'
import { type Build, released, today } from './builds.js'
import { expectConverged, expectExtends, openDevice, serve } from './devices.js'
import { ask, DOOMED, openChat, readAll, sharedPart, syncAll } from './reading.js'
import type { Device } from './story.js'

const space = 'u1'
const BUILDS = [released, today]

/** Far longer than the error of a measure over loopback, even on a busy machine. */
const later = () => sleep(300)

const said = ({ build, memory }: Device) => openChat(build, memory).messages.map(({ content }) => content)

async function speak({ build, memory }: Device): Promise<void> {
  const chat = openChat(build, memory)
  chat.append(
    { role: 'user', content: 'I have a cat.' },
    { facts: (tx) => tx.set('key.pet', 'cat', { evidence: { quote: 'a cat' } }) },
  )
  memory.increment('steps', 3)
  memory.set('city', 'Ghent')
  memory.set('city', 'Lille')
  await ask(build, chat, 'She is grey.')
}

const SURVIVED = {
  facts: { city: 'Lille', 'key.pet': 'cat', steps: 3 },
  messages: ['I have a cat.', 'She is grey.', 'Noted.'],
}
/** Where a released build leaves the order in doubt, the erasure wins. */
const LOST = { facts: {}, messages: [] }

const MIXES = BUILDS.flatMap((server) =>
  BUILDS.flatMap((writer) => BUILDS.map((eraser) => ({ server, writer, eraser }))),
).filter((mix) => Object.values(mix).includes(today))

describe.each(MIXES)('server $server.name, writer $writer.name, eraser $eraser.name', (mix) => {
  /** One device is offline while the eraser clears the space, and the writer then speaks. */
  async function run(offline: 'writer' | 'eraser') {
    const [data, disk] = [tempDir(), tempDir()]
    const { server, url } = await serve(mix.server, { auth: mix.server.auth, data })
    const open = async (build: Build, actor: string, options = {}) => {
      const device = await openDevice(build, { space, url, auth: await build.token({ actor }), ...options })
      await device.memory.sync()
      return device
    }
    const writer = await open(mix.writer, 'writer', { storage: mix.writer.fileStorage(disk) })
    const eraser = await open(mix.eraser, 'eraser')
    const watchers = [await open(released, 'watcher'), await open(today, 'watcher')]
    const { memory: away } = { writer, eraser }[offline]
    await ask(writer.build, openChat(writer.build, writer.memory), `${DOOMED} and seen`)
    await syncAll(writer.memory, eraser.memory)

    away.disconnect()
    writer.memory.set('mood', `${DOOMED} and unseen`)
    await later()
    const { receipt } = eraser.build.erase(eraser.memory, { space })
    if (offline === 'writer') await receipt.synced()
    await later()
    if (offline === 'eraser') {
      // A released device measures no clock, so the server dates its writes by when it connected.
      writer.memory.disconnect()
      writer.memory.connect()
      await writer.memory.sync()
    }
    await speak(writer)
    if (offline === 'eraser') await writer.memory.sync()
    away.connect()

    const devices = [writer, eraser, ...watchers]
    await expectConverged(...devices)
    await expectConverged(...devices, await open(released, 'newcomer'), await open(today, 'newcomer'))
    const outcome = { facts: Object.fromEntries(eraser.memory.entries()), messages: said(eraser) }
    if (mix.writer === today && !outcome.messages.length)
      expect(writer.errors).toContainEqual(expect.objectContaining({ code: 'erased' }))

    // The thread goes on, from one build to the other.
    let last = []
    for (const { build, memory } of [...watchers, writer]) {
      await memory.sync()
      const request = await ask(build, openChat(build, memory), 'And now?')
      expectExtends(request, last)
      last = request
      await memory.sync()
    }
    await expectConverged(...devices)
    for (const { build, memory } of devices) expect(build.exportMemory(memory)).not.toContain(DOOMED)

    // Each build opens the disk and the store that are left.
    const expected = sharedPart(readAll(released, watchers[0].memory))
    for (const one of [...devices.map(({ memory }) => memory), server]) await one.close()
    for (const build of BUILDS) {
      const fromDisk = await openDevice(build, { space, storage: build.fileStorage(disk) })
      const next = await serve(build, { auth: false, data })
      const fromStore = await next.server.open({ schema: build.schema, space })
      for (const memory of [fromDisk.memory, fromStore])
        expect(sharedPart(readAll(build, memory))).toMatchObject(expected)
      for (const one of [fromDisk.memory, fromStore, next.server]) await one.close()
    }
    return outcome
  }

  test('what an offline device says after an erasure ends the same everywhere', async () => {
    expect(await run('writer')).toEqual(mix.server === today && mix.writer === today ? SURVIVED : LOST)
  })

  test('what is said before a late marker arrives ends the same everywhere', async () => {
    expect(await run('eraser')).toEqual(mix.server === today && mix.eraser === today ? SURVIVED : LOST)
  })
})
