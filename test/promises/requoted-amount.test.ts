import { erase, history } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { user } from '../prompt/support.js'
import { startServer } from '../support/server.js'
import { device, later, offline, reconnect } from './erasures.js'

test('an amount that is written again for its quote counts once beside a more trusted try of it', async () => {
  const { url } = await startServer()
  const [phone, tablet] = [await offline({ url }), await device({ url })]
  await erase(tablet, { thread: 'chat' }).receipt.synced()
  await later()
  openThread(phone, 'chat').append(user('I took 40 steps', 'q'))
  const evidence = { thread: 'chat', messages: ['q'], quote: '40 steps' }
  phone.increment('steps', 40, { source: 'inferred', idempotencyKey: 'walk', evidence })
  await reconnect(phone, tablet)
  expect([tablet.get('steps'), history(tablet, 'steps').flatMap((claim) => claim.evidence.quote ?? [])]).toEqual([
    40,
    ['40 steps'],
  ])
  tablet.increment('steps', 40, { source: 'stated', idempotencyKey: 'walk' })
  await reconnect(tablet, phone)
  expect([phone.get('steps'), tablet.get('steps')]).toEqual([40, 40])
})
