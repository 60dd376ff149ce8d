import { erase } from 'factweave'
import { openThread, toText } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { bytesOf, chat, device, extend, reply, result, user } from '../prompt/support.js'
import { exchange } from '../support/local-memory.js'
import { seeded } from '../support/random.js'

const call = (name) => reply([{ type: 'tool-call', id: 'c0', name, input: {} }])

/** Each call's name, with the output that comes right after it. */
const outcomes = ({ messages }) =>
  messages.flatMap(({ content }, index) =>
    content.flatMap((part) =>
      part.type === 'tool-call' ? `${part.name}: ${messages[index + 1].content[0].output}` : [],
    ),
  )

async function paying(seed = 1) {
  const random = seeded(seed)
  const devices = [device({ random }), device({ random })]
  const [server, phone] = devices.map((memory) => openThread(memory, 'chat'))
  server.append(user('Pay the bill'))
  await server.prepare()
  server.append(call('pay'))
  exchange(...devices)
  return { devices, server, phone }
}

const STEPS = [0, 1, 2].flatMap((server) => [0, 1, 2, 3].map((phone) => ({ server, phone })))

test.for(STEPS)('the model gets the real result, however far each device went: %j', async (steps) => {
  for (const seed of [1, 2, 3, 4]) {
    for (const asker of ['server', 'phone', 'new handle']) {
      const { devices, server, phone } = await paying(seed)
      phone.append(user('Are you there?'))
      if (steps.phone > 0) await phone.prepare()
      if (steps.phone > 2) {
        phone.append(call('lookup'))
        phone.append(result('c0', 'found'))
        await phone.prepare()
      }
      if (steps.phone > 1) phone.append(reply('Yes'))
      if (seed > 2) exchange(...devices)
      server.append(result('c0', 'paid'))
      if (steps.server > 0) expect(outcomes(await server.prepare())[0]).toBe('pay: paid')
      if (steps.server > 1) server.append(reply('It is paid'))
      exchange(...devices)
      const thread = { server, phone }[asker] ?? openThread(devices[1], 'chat')
      const turn = await chat(thread, 'Well?')
      expect(outcomes(turn)).toEqual(['pay: paid', ...(steps.phone > 2 ? ['lookup: found'] : [])])
      const next = await chat(thread, 'Thanks')
      expect([next.rebase, extend(next, turn)]).toEqual([undefined, true])
    }
  }
})

test("so it does from the app's own messages, at the cost of one rebase", async () => {
  const thread = openThread(device(), 'chat')
  const messages = [user('Pay the bill'), call('pay'), user('Are you there?')]
  expect(outcomes(await thread.prepare({ messages }))[0]).toContain('interrupted')
  messages.push(reply('Yes'), result('c0', 'paid'), user('Well?'))
  const turn = await thread.prepare({ messages })
  expect([turn.rebase, outcomes(turn)]).toEqual(['history', ['pay: paid']])
  expect(toText(await thread.prepare({ messages }))).toBe(toText(turn))
})

test('where a summary covers the call by then, the result is told in words, and can be erased', async () => {
  const { devices, server, phone } = await paying()
  const { id } = server.append(result('c0', 'receipt 77'))
  await chat(phone, 'Are you there?')
  await phone.compact({ summarize: () => 'A payment was begun', keep: 0 })
  await chat(phone, 'Hello?')
  exchange(...devices)
  const turn = await chat(phone, 'Well?')
  expect(toText(turn)).toMatch(/A payment was begun.*"pay" has since finished: "receipt 77"/s)
  expect(extend(await chat(phone, 'Thanks'), turn)).toBe(true)
  erase(devices[1], { thread: 'chat', message: id })
  expect(bytesOf(devices[1])).not.toContain('receipt 77')
})
