import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { query, startPostgres } from '../support/postgres.js'
import { tempDir } from '../support/temp-dir.js'
import { GOLDEN, released, runCommand, today } from './builds.js'
import { capture, SITES, SPACES } from './capture.js'
import { expectConverged, expectExtends, openDevice, serve } from './devices.js'
import { ask, DOOMED, openChat, type Reading, readAll, sharedPart } from './reading.js'
import { readJson, STORAGES } from './storages.js'
import { FACTS } from './story.js'

const [SPACE, CLEARED] = SPACES
let cluster: Awaited<ReturnType<typeof startPostgres>>
let todays: string

beforeAll(async () => {
  cluster = await startPostgres()
  todays = mkdtempSync(join(tmpdir(), 'factweave-'))
  await capture(today, 'sqlite', join(todays, 'sqlite'))
})
afterAll(async () => {
  await cluster?.stop()
  rmSync(todays, { recursive: true, force: true })
})

/** Each gives a copy of a site, as its writer left it, for one test to change. */
const writtenByRelease = (name: string) => async (site: string, dir: string, databaseUrl?: string) => {
  cpSync(join(GOLDEN, name, site), dir, { recursive: true })
  if (databaseUrl) await query(databaseUrl, readFileSync(join(dir, 'server.sql'), 'utf8'))
}
async function writtenToday(site: string, dir: string, databaseUrl?: string) {
  if (databaseUrl) await capture(today, 'postgres', dir, databaseUrl)
  else cpSync(join(todays, site), dir, { recursive: true })
}

describe.each([
  ...readdirSync(GOLDEN).map((name) => ({
    title: `today's code opens ${name}`,
    build: today,
    fill: writtenByRelease(name),
  })),
  { title: "the release opens what today's code wrote", build: released, fill: writtenToday },
])('$title', ({ build, fill }) => {
  /** Today's results may have more fields than the release's, but no fewer. */
  function expectSame(found: object, written: object) {
    if (build === today) expect(found).toMatchObject(written)
    else expect(written).toMatchObject(found)
  }

  const expectReads = (found: Reading, written: Reading) => expectSame(sharedPart(found), sharedPart(written))

  async function copyOf(site: string) {
    const dir = tempDir()
    const databaseUrl = site === 'postgres' ? await cluster.createDatabase() : undefined
    await fill(site, dir, databaseUrl)
    const start = (data = join(dir, 'server')) =>
      serve(build, { auth: build.auth, ...(databaseUrl ? { store: build.postgresStore(databaseUrl) } : { data }) })
    return { dir, start, expected: readJson(join(dir, 'expected.json')) }
  }

  async function newDevice(url: string, space = SPACE) {
    const device = await openDevice(build, { space, url, auth: await build.token() })
    await device.memory.sync()
    return device
  }

  /** The server holds both spaces whole, and the conversation goes on. */
  async function expectWhole(url: string, expected) {
    const [device, cleared] = [await newDevice(url), await newDevice(url, CLEARED)]
    expectReads(readAll(build, device.memory), expected.spaces[SPACE])
    expectReads(readAll(build, cleared.memory), expected.spaces[CLEARED])
    expect(Object.fromEntries(device.memory.entries())).toMatchObject({ ...FACTS, 'key.ride': 'bike' })
    expect(cleared.memory.entries()).toEqual([['mood', 'new']])
    expect(build.exportMemory(device.memory) + build.exportMemory(cleared.memory)).not.toContain(DOOMED)

    await device.memory.set('city', 'Braga').synced()
    const request = await ask(build, openChat(build, device.memory), 'Where am I?')
    expectExtends(request, expected.request)
    expect(request.join()).toContain('Braga')
    return device
  }

  describe.each(Object.entries(SITES))('with the %s store', (site, storages) => {
    test('the store is whole, takes writes and a handoff, and keeps them over a restart', async () => {
      const { start, expected } = await copyOf(site)
      const { server, url } = await start()
      const { memory } = await expectWhole(url, expected)
      const [actor] = storages
      await server.admit({
        space: SPACE,
        token: await build.token({ actor }),
        handoff: expected.devices[actor].handoff,
      })
      await memory.sync()
      expect([memory.get('key.unsent'), memory.get('steps')]).toEqual([`unsent on ${actor}`, FACTS.steps + 1000])
      await memory.close()
      await server.close()
      const again = await newDevice((await start()).url)
      expect(readAll(build, again.memory)).toEqual(readAll(build, memory))
    })

    test.each(storages)('the %s storage is whole, uploads what it owes, and takes writes', async (name) => {
      const { dir, start, expected } = await copyOf(site)
      const written = expected.devices[name]
      const { storage, unmount } = await STORAGES[name](build, dir)
      onTestFinished(async () => void (await unmount()))
      const { url } = await start()
      const cleared = await openDevice(build, { space: CLEARED, storage })
      expectReads(readAll(build, cleared.memory), expected.spaces[CLEARED])

      // The device stays offline until it is given its token.
      let giveToken: (token: Promise<string>) => void
      const token = new Promise<string>((resolve) => {
        giveToken = resolve
      })
      const device = await openDevice(build, { space: SPACE, storage, url, auth: () => token })
      const { memory } = device
      expectReads(readAll(build, memory), written.reading)
      expect(memory.status.unsent).toBe(written.unsent)
      const refused = JSON.parse(JSON.stringify(await build.refusedWrites(memory)))
      expectSame(refused, written.refused)
      expect(refused).toMatchObject([{ code: 'forbidden', claims: [{ value: `refused on ${name}` }] }])
      expectExtends(await ask(build, openChat(build, memory), 'Still there?'), expected.request)

      giveToken(build.token({ actor: name }))
      await memory.sync()
      await build.retryRefused(memory, refused[0].id)
      const other = await newDevice(url)
      await expectConverged(device, other)
      expect(Object.fromEntries(other.memory.entries())).toMatchObject({
        'key.unsent': `unsent on ${name}`,
        'key.locked': `refused on ${name}`,
        steps: FACTS.steps + 1000,
      })
      expect(build.exportMemory(memory)).not.toContain(DOOMED)

      await memory.close()
      const reloaded = await openDevice(build, { space: SPACE, storage })
      expect(readAll(build, reloaded.memory)).toEqual(readAll(build, other.memory))
    })
  })

  test('a backup restores', async () => {
    const { dir, start, expected } = await copyOf('sqlite')
    const data = join(dir, 'restored')
    await runCommand(build, 'restore', join(dir, 'backup.db'), '--data', data)
    await expectWhole((await start(data)).url, expected)
  })

  test.each([
    ['export.jsonl', build.importMemory],
    ['changes.bin', (memory, bytes) => memory.merge(bytes)],
  ])('%s loads whole', async (file, load) => {
    const { dir, expected } = await copyOf('sqlite')
    const { memory } = await openDevice(build, { space: SPACE })
    await load(memory, readFileSync(join(dir, file)))
    expectReads(readAll(build, memory), expected.spaces[SPACE])
    expectExtends(await ask(build, openChat(build, memory), 'Still there?'), expected.request)
  })
})
