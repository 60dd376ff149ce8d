import { memoryStore } from 'factweave/server'
import { expect, it } from 'vitest'
import { factweave, factweaveWith } from '../support/in-process-cli.js'
import { startServer } from '../support/server.js'
import { device, post, SECRET, USER } from './support.js'

const facts = async (url, token) => {
  const headers = { authorization: `Bearer ${token}` }
  return (await fetch(`${url.replace('ws', 'http')}/v1/spaces/${USER}/facts`, { headers })).status
}

it('lets only an admin of the space delete or reopen it over HTTP', async () => {
  const { url, token } = await startServer({ store: memoryStore(), auth: true })
  const [own, admin] = [await token({ erase: true, relay: true }), await token({ admin: true })]
  const others = [own, await token({ admin: true, spaces: ['other'] }), await token({ admin: true, readOnly: true })]
  const refusals = async (route) => {
    expect((await post(url, route)).status).toBe(401)
    for (const one of others) expect((await post(url, route, { token: one })).status).toBe(403)
    for (const body of [{}, { space: 'other' }])
      expect((await post(url, route, { token: admin, body })).status).toBe(400)
  }
  await refusals('delete')
  expect(await facts(url, own)).toBe(200)

  for (const _ of ['once', 'again'])
    expect(await post(url, 'delete', { token: admin })).toEqual({ status: 200, body: { deleted: true } })
  const late = await post(url, 'notes', { token: own, body: { text: SECRET } })
  expect([late.status, late.body.error.code]).toEqual([410, 'deleted'])
  expect([await facts(url, 'forged'), await facts(url, others[1])]).toEqual([401, 403])
  await refusals('reopen')

  const fresh = await token({ admin: true })
  for (const reopened of [true, false])
    expect(await post(url, 'reopen', { token: fresh })).toEqual({ status: 200, body: { reopened } })
  expect([await facts(url, own), await facts(url, await token())]).toEqual([401, 200])
})

it('lets no token from before a deletion reopen the space or delete it again, though its revocation went with the name', async () => {
  const { server, url, token } = await startServer({ store: memoryStore(), auth: true })
  const revoked = await token({ admin: true })
  await server.revoke({ space: USER })
  await server.deleteSpace(USER)
  // This has the node read the revocations again, as it does every few seconds.
  await server.revoke({ actor: 'another' })
  expect((await post(url, 'reopen', { token: revoked })).status).toBe(401)
  expect(await server.reopenSpace(USER)).toBe(true)
  expect((await post(url, 'delete', { token: revoked })).status).toBe(401)
  const admin = await token({ admin: true })
  expect(await facts(url, admin)).toBe(200)
  expect((await post(url, 'delete', { token: admin })).status).toBe(200)
})

it('takes no retry into a space that was deleted and reopened since its first try', async () => {
  const { server, url } = await startServer({ store: memoryStore() })
  const writes = [{ op: 'set', key: 'city', value: SECRET }]
  const requests = [
    ['write', { writes, source: 'stated', idempotencyKey: 'a' }],
    ['erase', { key: 'note.new', idempotencyKey: 'b' }],
  ] as const
  for (const [route, body] of requests) expect((await post(url, route, { body })).status).toBe(200)
  await server.deleteSpace(USER)
  await server.reopenSpace(USER)
  const phone = await device({ url })
  await phone.set('note.new', 'kept').synced()

  const headers = { 'factweave-elapsed-ms': '60000' }
  for (const [route, body] of requests) expect((await post(url, route, { body, headers })).status).toBe(410)
  await phone.sync()
  expect(Object.fromEntries(phone.entries())).toEqual({ 'note.new': 'kept' })
  const [[route, body]] = requests
  expect((await post(url, route, { body, headers: { 'factweave-elapsed-ms': '0' } })).status).toBe(200)
})

it('names the space in no log line or metric from its deletion on', async () => {
  const lines = []
  const log = (fields, message) => lines.push(JSON.stringify([fields, message]))
  const logger = { debug: log, info: log, warn: log, error: log }
  const { url, token } = await startServer({ store: memoryStore(), auth: true, logger, metrics: { token: 'm' } })
  const auth = await token({ actor: `${USER}-phone` })
  const phone = await device({ url, auth })
  await phone.set('city', SECRET).synced()
  expect(lines.splice(0).join()).toContain(USER)

  await post(url, 'delete', { token: await token({ admin: true }) })
  await expect((await device({ url, auth })).sync()).rejects.toThrow('deleted')
  expect(await facts(url, auth)).toBe(410)
  const metrics = await fetch(`${url.replace('ws', 'http')}/metrics`, { headers: { authorization: 'Bearer m' } })
  const text = lines.join() + (await metrics.text())
  expect(text).toMatch(/A space was deleted.*factweave_deleted_spaces_total 1/s)
  expect(text).not.toContain(USER)
})

it('deletes and reopens from the command line, beside a running server', async () => {
  const { url, data } = await startServer()
  const phone = await device({ url })
  await phone.set('city', SECRET).synced()
  expect(await factweaveWith({ FACTWEAVE_SPACE: USER }, 'delete-space', '--data', data)).toMatchObject({ code: 2 })
  expect(await factweave('delete-space', 'typo', '--data', data)).toMatchObject({
    stderr: expect.stringContaining('held nothing'),
  })

  expect(await factweave('delete-space', USER, '--data', data)).toMatchObject({ code: 0, stderr: '' })
  await expect.poll(phone.codes).toEqual(['deleted'])
  expect(await factweave('inspect', '--url', url, '--space', USER)).toMatchObject({ code: 3 })
  expect(JSON.parse((await factweave('reopen-space', USER, '--data', data, '--json')).stdout)).toEqual({
    reopened: true,
  })
  await (await device({ url })).set('city', 'Porto').synced()
})
