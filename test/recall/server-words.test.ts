import { erase } from 'factweave'
import { search, searchHistory } from 'factweave/agent'
import { loadThread, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { describe, expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { OTHER_LANGUAGES } from '../bench/recall/languages.js'
import { phoneOf } from '../on-demand/tails.js'
import { device } from '../server/devices.js'
import { startServer } from '../support/server.js'

const SERVERS = { SQLite: () => startServer(), 'the memory store': () => startServer({ store: memoryStore() }) }
const say = (memory, thread, content) => openThread(memory, thread).append({ role: 'user', content })

describe.each(Object.entries(SERVERS))('history on demand, on %s', (_, start) => {
  test('a temporary thread is not in the index, and is not found once loaded', async () => {
    const { url, errors } = await start()
    const whole = await device(url)
    say(whole, 'a#temporary', 'A surprise party')
    say(whole, 'a', 'A dinner party')
    await whole.sync()
    const phone = await phoneOf(url)
    const indexed = async () =>
      replicaOf(await phoneOf(url)).link.ask({ query: { of: 'words', terms: ['surpris', 'parti'], count: 9 } }, {})
    expect((await indexed()).words).toMatchObject({ count: 1, having: [0, 1] })

    const thread = await loadThread(phone, 'a#temporary')
    thread.append({ role: 'user', content: 'The surprise is a secret' })
    expect((await searchHistory(phone, 'surprise party')).hits).toMatchObject([{ text: 'A dinner party' }])
    await erase(phone, { thread: 'a#temporary' }).receipt.synced()
    expect((await indexed()).words).toMatchObject({ count: 1, having: [0, 1] })
    expect(errors).toEqual([])
  })

  test('other languages give the hits and scores of a whole device', async () => {
    const { url } = await start()
    const whole = await device(url)
    for (const { name, turns } of OTHER_LANGUAGES) for (const { text } of turns) say(whole, name, text)
    whole.set('pref.pet', 'Ho due gatti')
    await whole.sync()
    const phone = await phoneOf(url)
    for (const { text } of OTHER_LANGUAGES.flatMap(({ questions }) => questions))
      expect(await searchHistory(phone, text), text).toEqual({ hits: search(whole, text) })
  })
})
