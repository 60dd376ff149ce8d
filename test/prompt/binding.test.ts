import { openThread, toAnthropic } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { erase } from '../../packages/core/index.js'
import { exchange } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { beliefsOf } from './beliefs.js'
import { anthropicBlocks, checkAnthropic, signatureAfter } from './provider-rules.js'
import { call, device, reply, result, user } from './support.js'

const SEEDS = Number(process.env.PREFIX_SEEDS ?? 12)

// A signature is a hash of the request that it answered, so any unnamed change before it shows.
test('whatever devices do between a request and its reply, thinking is sent only after what it followed', async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = seeded(seed)
    const devices = [0, 1, 2].map(() => device({ random }))
    const threads = devices.map((memory) => openThread(memory, 'chat'))
    for (let step = 0; step < 20; step++) {
      const index = random.int(devices.length)
      const thread = threads[index]
      const where = `seed ${seed}, step ${step}`
      const sync = () => random.chance(0.5) && exchange(random.pick(devices), random.pick(devices))
      const meddle = async () => {
        const other = random.int(devices.length)
        const target = random.pick(threads[other].messages)
        const action = random.pick(['write', 'write', 'erase key', 'erase message', 'compact', 'speak', '', ''])
        if (action === 'write') devices[other].set(random.pick(['a', 'b']), step)
        if (action === 'erase key') devices[other].erase('a')
        if (action === 'erase message' && target) erase(devices[other], { message: target.id })
        if (action === 'compact') await threads[other].compact({ summarize: () => `Summary ${step}`, keep: 2 })
        if (action === 'speak' && other !== index) threads[other].append(user(`Aside ${step}`))
        sync()
      }
      const answer = async (part) => {
        const turn = await thread.prepare()
        const body = toAnthropic(turn)
        // Erasures can leave nothing to answer.
        if (!turn.messages.length) return
        expect(() => checkAnthropic(body, { signatures: true }), where).not.toThrow()
        expect(beliefsOf(turn), where).toEqual(Object.fromEntries(turn.view.entries()))
        await meddle()
        thread.append(reply([{ type: 'thinking', text: 'Hm', signature: signatureAfter(anthropicBlocks(body)) }, part]))
      }
      const respond = async () => {
        if (random.chance(0.3)) {
          await answer(call(`c${step}`))
          sync()
          thread.append(result(`c${step}`))
        }
        await answer({ type: 'text', text: `Reply ${step}` })
      }
      const target = random.pick(thread.messages)
      if (target?.role === 'user' && random.chance(0.2)) thread.edit(target.id, `Edit ${step}`)
      else if (thread.messages.at(-1)?.role === 'assistant' && random.chance(0.15)) thread.regenerate()
      else thread.append(user(`Message ${step}`))
      // A reply to a message that was erased meanwhile is dropped.
      await respond().catch((error) => (error.code === 'erased' ? undefined : Promise.reject(error)))
      sync()
    }
  }
})
