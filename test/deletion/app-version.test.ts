import { defineSchema, fact, handoff, openMemory } from 'factweave'
import { createServer, memoryStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { expect, it, onTestFinished } from 'vitest'
import WebSocket from 'ws'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'
import { z } from 'zod'
import { released } from '../compat/builds.js'
import { factweave } from '../support/in-process-cli.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const schema = defineSchema({ city: fact(z.string()) })

async function open(options, build = { openMemory, schema }) {
  const memory = await build.openMemory({ schema: build.schema, space: 'u1', source: 'stated', ...options })
  onTestFinished(() => memory.close())
  return memory
}

it.each([
  ['an older app', { openMemory, schema, fileStorage }, { appVersion: 1 }, 'upgrade_required'],
  ['an app that names no version', { openMemory, schema, fileStorage }, {}, 'upgrade_required'],
  ['a released client', released, {}, 'unsupported_version'],
])('%s stops after one try, and its writes sync once it is upgraded', async (_, build, version, code) => {
  const { url, token, events } = await startServer({ auth: true, minAppVersion: 2 })
  const folder = tempDir()
  const old = await open({ url, auth: () => token(), storage: build.fileStorage(folder), ...version }, build)
  const receipt = old.set('city', 'Lisbon')
  await expect(receipt.synced()).rejects.toMatchObject({ code, message: expect.stringMatching(/needs 2 or later/) })
  await receipt.saved()
  expect(old.status).toMatchObject({ connection: 'disconnected', unsent: 1, lastError: { code } })
  expect(old.get('city')).toBe('Lisbon')
  await old.close()
  expect(events.map(({ type, reason }) => [type, reason])).toEqual([['denied', 'unsupportedVersion']])

  await (await open({ url, auth: await token(), storage: fileStorage(folder), appVersion: 2 })).sync()
  const later = await open({ url, auth: await token(), appVersion: 3 })
  await later.sync()
  expect(later.get('city')).toBe('Lisbon')
})

it("takes no handoff of an older app, and leaves the server's own memories alone", async () => {
  const { url, server } = await startServer({ minAppVersion: 2 })
  const admit = async (appVersion, city) => {
    const memory = await open({ url, appVersion, storage: fileStorage(tempDir()) })
    memory.disconnect()
    memory.set('city', city)
    return server.admit({ space: 'u1', handoff: handoff(memory) })
  }
  await admit(2, 'Porto')
  for (const version of [undefined, 1])
    await expect(admit(version, 'Oslo')).rejects.toThrow(withCode('upgrade_required'))
  const agent = await server.open({ schema, space: 'u1' })
  expect([agent.get('city'), agent.conflicts()]).toEqual(['Porto', []])
})

it('reads the version of an HTTP caller from a header', async () => {
  const { url } = await startServer({ minAppVersion: 2 })
  const ask = async (version?) => {
    const headers = version === undefined ? {} : { 'factweave-app-version': version }
    const response = await fetch(`${url.replace('ws', 'http')}/v1/spaces/u1/facts`, { headers })
    return [response.status, (await response.json()).error?.code]
  }
  expect(await ask()).toEqual([426, 'upgrade_required'])
  expect(await ask('1')).toEqual([426, 'upgrade_required'])
  expect(await ask('2.1')).toEqual([400, 'invalid_argument'])
  expect(await ask('2')).toEqual([200, undefined])
})

it('reads the version of a stock provider from its URL', async () => {
  const { url } = await startServer({ minAppVersion: 2 })
  const join = (params) =>
    new Promise((resolve) => {
      const provider = new WebsocketProvider(url, 'u1', new Y.Doc(), { WebSocketPolyfill: WebSocket, params })
      onTestFinished(() => provider.destroy())
      provider.on('sync', (isSynced) => isSynced && resolve('synced'))
      provider.on('closed', ({ code }) => resolve(code))
    })
  expect(await join({})).toBe(4426)
  expect(await join({ appVersion: 'two' })).toBe(4400)
  expect(await join({ appVersion: '2' })).toBe('synced')
})

it('lets a command name a version', async () => {
  const { url } = await startServer({ minAppVersion: 2 })
  const inspect = (...flags) => factweave('inspect', '--url', url, '--space', 'u1', ...flags)
  expect(await inspect()).toMatchObject({ code: 3, stderr: expect.stringContaining('Upgrade the app') })
  expect(await inspect('--app-version', '2')).toMatchObject({ code: 0 })
})

it.each([1.5, -1, '2', Number.NaN])('refuses %o as a version', async (version) => {
  await expect(open({ appVersion: version })).rejects.toThrow(withCode('invalid_argument', /appVersion/))
  const server = createServer({ store: memoryStore(), auth: false, minAppVersion: version })
  await expect(server).rejects.toThrow(withCode('invalid_argument', /minAppVersion/))
})
