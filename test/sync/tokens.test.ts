import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { AGENT, device, USER } from './devices.js'

test('a revoked token stops writing, and after a refresh the backlog arrives', async () => {
  const { url, server, token } = await startServer({ auth: true })
  let current = await token({ ...USER, tokenId: 'first' })
  const phone = await device({ url, auth: () => current })
  await phone.sync()
  await server.revoke({ tokenId: 'first' })
  const receipt = phone.set('city', 'Lisbon')
  await expect(receipt.synced()).rejects.toThrow(withCode('unauthorized'))
  expect(phone.status).toMatchObject({ connection: 'disconnected', unsent: 1, lastError: { code: 'unauthorized' } })
  current = await token(USER)
  phone.connect()
  await receipt.synced()
  expect(phone.status).toMatchObject({ unsent: 0, lastError: undefined })
})

test('a token that expires on an open socket is replaced, with no loss', async () => {
  const authenticate = ({ token }) => ({ ...USER, expiresAt: Date.now() + Number(token) })
  const { url } = await startServer({ auth: { authenticate } })
  const lifetimes = ['100', '60000']
  const phone = await device({ url, auth: () => lifetimes.shift() })
  await expect.poll(() => phone.errors[0]?.message).toMatch(/4001/)
  await phone.set('city', 'Lisbon').synced()
  expect(lifetimes).toEqual([])
})

test('an expired token given as a string ends the waits', async () => {
  const { url } = await startServer({ auth: { authenticate: () => ({ ...USER, expiresAt: 1 }) } })
  const phone = await device({ url, auth: 'old' })
  await expect(phone.sync()).rejects.toThrow(withCode('unauthorized', /expired.*auth as a function/))
})

test('a token for another space is final', async () => {
  const { url, token } = await startServer({ auth: true })
  const phone = await device({ url, space: 'u2', auth: await token(USER) })
  await expect(phone.sync()).rejects.toThrow(withCode('forbidden'))
})

test('the actor comes from a JWT, from the welcome, or from the last welcome', async () => {
  const { url, token } = await startServer({ auth: true })
  const jwt = await token(USER)
  const actorOfWrite = (memory) => memory.set('city', 'Lisbon') && memory.explain('city').winner.actor
  expect(actorOfWrite(await device({ url, auth: jwt }))).toBe('user')

  const options = { url, auth: () => jwt, storage: memoryDisk().storage() }
  const first = await device(options)
  const unnamed = first.set('key.early', 'x')
  expect(first.explain('key.early').winner.actor).toBeUndefined()
  await unnamed.synced()
  expect([first.explain('key.early').winner.actor, actorOfWrite(first)]).toEqual(['user', 'user'])
  await first.close()
  expect(actorOfWrite(await device(options))).toBe('user')
})

test("another actor's records block nothing, and its own writes under a wrong name are reported", async () => {
  const { url, token } = await startServer({ auth: true })
  const user = await device({ actor: 'user' })
  user.set('city', 'Lisbon')
  const agent = await device({ url, auth: await token(AGENT), source: 'inferred' })
  agent.merge(user.changes())
  await agent.set('key.guess', 'x').synced()
  await agent.sync()
  expect([agent.status.unsent, agent.errors]).toEqual([0, []])

  const misnamed = await device({ url, auth: await token(AGENT), actor: 'user', source: 'inferred' })
  await expect(misnamed.set('key.early', 'x').synced()).rejects.toThrow(withCode('forbidden', /"user", from "agent"/))
  await expect(misnamed.sync()).rejects.toThrow(withCode('forbidden'))
  await misnamed.set('key.late', 'x').synced()
  expect([misnamed.status.unsent, misnamed.get('city')]).toEqual([1, undefined])
})
