import { loadThread, openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { device } from '../server/devices.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'

test('a thread that is loaded on demand repeats the request of the device that holds everything', async () => {
  const { url } = await startServer()
  const whole = await device(url)
  whole.set('city', 'Lisbon')
  const thread = openThread(whole, 't')
  thread.append({ role: 'user', content: 'Hello' })
  const turn = await thread.prepare()
  await whole.sync()
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  expect(() => openThread(phone, 't')).toThrow(withCode('not_loaded'))
  const again = await (await loadThread(phone, 't')).prepare()
  expect([again.system, again.messages, again.rebase]).toEqual([turn.system, turn.messages, undefined])
})
