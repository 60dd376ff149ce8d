import { openMemory } from 'factweave'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { tempDir } from '../support/temp-dir.js'
import { beliefsOf } from './beliefs.js'
import { chat, extend, schema } from './support.js'

test('a thread reopened from disk at every turn extends its last request, with no default source', async () => {
  const dir = tempDir()
  let previous
  for (const city of ['Lisbon', 'Porto', 'Braga']) {
    const memory = await openMemory({ schema, space: 'u1', storage: fileStorage(dir) })
    memory.set('city', city, { source: 'stated' })
    const turn = await chat(openThread(memory, 'chat-1'), 'Where am I?', { instructions: 'Be brief.' })
    expect([extend(turn, previous ?? turn), beliefsOf(turn)]).toEqual([true, { city }])
    previous = turn
    await memory.close()
  }
})
