import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { call, chat, contents, device, extend, reply, result, user } from '../prompt/support.js'
import { exchange } from '../support/local-memory.js'
import { seeded } from '../support/random.js'

/** Set PREFIX_SEEDS for a longer run. */
const SEEDS = Number(process.env.PREFIX_SEEDS ?? 25)

test.for([
  { serverPrepares: true, offline: ['Q2'] },
  { serverPrepares: false, offline: ['Q2'] },
  { serverPrepares: true, offline: ['Q2', 'Q3', 'Q4'] },
])('questions asked offline follow the answer that they had not seen: %j', async ({ serverPrepares, offline }) => {
  for (let seed = 1; seed <= 4; seed++) {
    const random = seeded(seed)
    const devices = [device({ random }), device({ random })]
    const [phone, server] = devices.map((memory) => openThread(memory, 'chat'))
    phone.append(user('Q1'))
    exchange(...devices)
    const first = serverPrepares && (await server.prepare())
    server.append(reply('A1'))
    for (const text of offline) phone.append(user(text))
    exchange(...devices)
    for (const thread of [phone, server, ...devices.map((memory) => openThread(memory, 'chat'))])
      expect(contents(thread)).toEqual(['Q1', 'A1', ...offline])
    const turn = await phone.prepare()
    expect([turn.rebase, extend(turn, first || turn)]).toEqual([undefined, true])
    phone.append(reply('A2'))
    exchange(...devices)
    for (const thread of [phone, server]) expect(contents(thread)).toEqual(['Q1', 'A1', ...offline, 'A2'])
  }
})

test('a handle whose request got no reply takes the common order, and its next turn says so', async () => {
  const devices = [device(), device()]
  const [phone, laptop] = devices.map((memory) => openThread(memory, 'chat'))
  phone.append(user('Unanswered'))
  await phone.prepare()
  const theirs = await chat(laptop, 'Answered')
  exchange(...devices)
  expect(contents(phone)).toEqual(['Answered', 'Re: Answered', 'Unanswered'])
  expect(contents(laptop)).toEqual(contents(phone))
  for (const turn of [await phone.prepare(), await phone.prepare()])
    expect([turn.rebase, extend(turn, theirs)]).toEqual(['history', true])
  phone.append(reply('At last'))
  expect((await chat(phone, 'Next')).rebase).toBeUndefined()
})

test('a reply stays after its question when a message that has lost all before it finds a new place', () => {
  for (let seed = 1; seed <= 8; seed++) {
    const random = seeded(seed)
    const devices = [0, 1, 2].map(() => device({ random }))
    const [phone, laptop, tablet] = devices.map((memory) => openThread(memory, 'chat'))
    const erased = [user('x'), reply('y'), user('z')].map((message) => phone.append(message).id)
    for (const message of [user('Q1'), reply('A1')]) phone.append(message)
    for (const message of erased) erase(devices[0], { thread: 'chat', message })
    for (const message of [user('Q2'), reply('A2')]) laptop.append(message)
    exchange(devices[1], devices[2])
    for (const message of [user('Q3'), reply('A3')]) laptop.append(message)
    tablet.append(user('Q4'))
    exchange(devices[0], devices[1])
    phone.append(user('Q5'))
    exchange(...devices)
    for (const thread of [phone, laptop, tablet]) {
      expect(contents(thread).join(), `seed ${seed}`).toMatch(/Q3.*A3/)
      expect(contents(thread)).toEqual(contents(phone))
      expect(contents(thread)).toHaveLength(8)
    }
  }
})

test('whatever devices wrote apart, every handle shows one order after each sync, with every message once', async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = seeded(seed)
    const devices = [0, 1, 2].map(() => device({ random }))
    const threads = devices.map((memory) => openThread(memory, 'chat'))
    const requests = []
    const said = []
    for (let step = 0; step < 30; step++) {
      const where = `seed ${seed}, step ${step}`
      const thread = random.pick(threads)
      const say = (message) => said.push(thread.append(message).id)
      const mayMerge = () => random.chance(0.3) && random.pick(devices).merge(random.pick(devices).changes())
      const ask = async () => {
        const turn = await thread.prepare()
        const own = requests.findLast((earlier) => earlier.thread === thread)?.turn
        const holdsOwn = ({ conversation }) => own.conversation.every(({ id }) => conversation.some((m) => m.id === id))
        if (own && !turn.rebase)
          expect(
            requests.some((earlier) => holdsOwn(earlier.turn) && extend(turn, earlier.turn)),
            where,
          ).toBe(true)
        requests.push({ thread, turn })
        mayMerge()
      }
      say(user(`Q${step}`))
      mayMerge()
      if (random.chance(0.7)) await ask()
      if (random.chance(0.2)) {
        say(reply([call(`c${step}`)]))
        mayMerge()
        say(result(`c${step}`))
        mayMerge()
        await ask()
      }
      if (random.chance(0.7)) say(reply(`A${step}`))
      if (!random.chance(0.3)) continue
      exchange(...devices)
      const handles = [...threads, ...devices.map((memory) => openThread(memory, 'chat'))]
      const [order, ...others] = handles.map(({ messages }) => messages.map(({ id }) => id))
      for (const other of others) expect(other, where).toEqual(order)
      expect(order.toSorted(), where).toEqual(said.toSorted())
    }
  }
})

test('whichever devices met in between, a reply comes after every message that its request held', async () => {
  for (let seed = 1; seed <= 4 * SEEDS; seed++) {
    const random = seeded(seed)
    const devices = [0, 1, 2, 3].map(() => device({ random }))
    const threads = devices.map((memory) => openThread(memory, 'chat'))
    const questionsOf = new Map()
    for (let step = 0; step < 14; step++) {
      const [thread, roll] = [random.pick(threads), random()]
      if (roll < 0.35) thread.append(user(`Q${step}`))
      else if (roll < 0.7) random.pick(devices).merge(random.pick(devices).changes())
      else if (thread.messages.at(-1)?.role === 'user') {
        await thread.prepare()
        questionsOf.set(`A${step}`, contents(thread))
        thread.append(reply(`A${step}`))
      }
    }
    exchange(...devices)
    const shown = contents(threads[0])
    for (const [answer, held] of questionsOf)
      expect(shown.slice(0, shown.indexOf(answer)), `seed ${seed}`).toEqual(expect.arrayContaining(held))
  }
})

test('a reply stays after a question that it took in from another device, when both come late to a third', async () => {
  for (let seed = 1; seed <= 8; seed++) {
    const random = seeded(seed)
    const devices = [0, 1, 2].map(() => device({ random }))
    const [phone, laptop, tablet] = devices.map((memory) => openThread(memory, 'chat'))
    phone.append(user('Q1'))
    await chat(laptop, 'Q2')
    exchange(devices[0], devices[1])
    await laptop.prepare()
    laptop.append(reply('A1'))
    for (const text of ['Q3', 'Q4']) await chat(tablet, text)
    exchange(...devices)
    for (const thread of [phone, laptop, tablet])
      expect(contents(thread).join(), `seed ${seed}`).toMatch(/^Q3,Re: Q3,Q4,Re: Q4,(Q1,Q2,Re: Q2|Q2,Re: Q2,Q1),A1$/)
  }
})
