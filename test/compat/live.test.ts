import { expect, test } from 'vitest'
import { bytesOf, call, result, said } from '../live/support.js'
import { withCode } from '../support/local-memory.js'
import { tempDir } from '../support/temp-dir.js'
import { released, today } from './builds.js'
import { openDevice, serve } from './devices.js'

async function chatOf(build, url) {
  const device = await openDevice(build, { space: 'u1', url })
  return { ...device, thread: build.openThread(device.memory, 'chat') }
}

const sections = [{ name: 'zq7-risk', text: 'zq7 two chargebacks', private: true }]

test('a released client syncs, shows and prepares a thread with live turns and private lines', async () => {
  const { server, url } = await serve(today, { auth: false, data: tempDir() })
  const [phone, old] = [await chatOf(today, url), await chatOf(released, url)]
  const open = (space) => server.open({ schema: today.schema, space, source: 'stated' })
  const [memory, staff] = [await open('u1'), await open('zq7-staff')]
  staff.set('city', 'zq7 Faro')
  const worker = today.openThread(memory, 'chat', { shared: [{ memory: staff, private: true }] })
  const begin = async (receipt) => {
    await receipt.synced()
    const reply = await today.startReply(worker)
    for (const { id } of reply.approved) await reply.append(result(id))
    expect(bytesOf(await worker.prepare({ sections }))).toMatch(/zq7 Faro.*two chargebacks|two chargebacks.*zq7 Faro/s)
    return reply
  }
  phone.memory.set('city', 'Lisbon')
  const first = await begin(phone.thread.ask('Where?').receipt)
  await first.append(call('a'), { approval: ['a'] })
  await first.finish()
  await phone.memory.sync()
  const second = await begin(phone.thread.approve('a'))
  second.write('Ramiro')
  await second.finish()

  await old.memory.sync()
  expect(said(old.thread).filter(Boolean)).toEqual(['Where?', 'call a', 'a: done', 'Ramiro'])
  old.thread.append({ role: 'user', content: 'When?' })
  const turn = await old.thread.prepare()
  expect(bytesOf(turn)).toMatch(/Lisbon.*Ramiro.*When\?/s)
  expect(bytesOf(turn)).not.toContain('zq7')
  // No provider takes a message with nothing in it.
  for (const request of [released.toAnthropic(turn), released.toOpenAI(turn)])
    expect(request.messages.filter(({ content, tool_calls }) => !content?.length && !tool_calls)).toEqual([])
  await old.thread.append({ role: 'assistant', content: 'At 8' }).receipt.synced()

  await phone.memory.sync()
  await (await begin(phone.thread.ask('Thanks').receipt)).finish({ role: 'assistant', content: 'Enjoy' })
  for (const { memory, thread, errors } of [phone, old]) {
    await memory.sync()
    expect([said(thread).slice(-4), errors]).toEqual([['When?', 'At 8', 'Thanks', 'Enjoy'], []])
  }
})

test("today's client asks and answers by itself on a released server", async () => {
  const { url } = await serve(released, { auth: false, data: tempDir() })
  const [phone, laptop] = [await chatOf(today, url), await chatOf(today, url)]
  await phone.thread.ask('Where?').receipt.synced()
  await expect.poll(() => laptop.thread.live?.status).toBe('waiting')
  await expect(today.startReply(phone.thread, { offline: false })).rejects.toEqual(withCode('connection_failed'))
  const reply = await today.startReply(phone.thread)
  await expect(phone.thread.prepare({ sections })).rejects.toEqual(withCode('unsupported_version'))
  await phone.thread.prepare()
  reply.write('Ramiro')
  expect(phone.thread.live).toMatchObject({ status: 'answering', parts: [{ text: 'Ramiro' }] })
  await reply.finish()
  for (const { memory, thread, errors } of [phone, laptop]) {
    await memory.sync()
    expect([said(thread), thread.live, memory.status.connection, errors]).toEqual([
      ['Where?', 'Ramiro'],
      undefined,
      'connected',
      [],
    ])
  }
})
