import { refusedWrites } from 'factweave'
import { sqliteStorage } from 'factweave/storage/native'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { expoDatabase } from '../support/phone-stores.js'
import { startServer } from '../support/server.js'
import { device } from '../sync/devices.js'

test('a refusal settles, and is told once, on a phone that holds another space too', async () => {
  const { url, token } = await startServer({ auth: true })
  let statements = 0
  // An endless rewrite never yields to a timer, so it is cut short here.
  const database = expoDatabase(':memory:', () => {
    if (++statements > 2000) throw new Error('The disk is rewritten without end.')
  })
  const storage = sqliteStorage(database)
  const phone = await device({ url, storage, auth: await token({ readOnlyKeys: ['city'] }) })
  await phone.set('key.pet', 'cat').synced()
  await (await device({ space: 'other', storage })).set('city', 'Ghent').saved()

  const receipt = phone.set('city', 'Atlantis')
  await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
  await phone.set('key.job', 'baker').saved()
  expect(phone.errors.map(({ code }) => code)).toEqual(['refused'])
  await phone.close()

  const reopened = await device({ storage })
  expect(Object.fromEntries(reopened.entries())).toEqual({ 'key.job': 'baker', 'key.pet': 'cat' })
  expect(await refusedWrites(reopened)).toMatchObject([{ id: receipt.id, claims: [{ value: 'Atlantis' }] }])
})
