import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Storage } from 'factweave'
import { type Build, runCommand } from './builds.js'
import { DOOMED, openChat, readAll, syncAll } from './reading.js'
import { STORAGES, writeJson } from './storages.js'
import { tellStory } from './story.js'

/** Each store, and the storages of the two devices that use it. */
export const SITES = { sqlite: ['files', 'indexeddb'], postgres: ['phone-sqlite', 'phone-key-value'] }

/** `space` holds the story. `cleared` was erased whole, and then written again. */
export const SPACES = ['zoë', 'cleared']

/**
 * Has one build fill a store and two devices' storages, and leaves in `dir` their files and what it read from each.
 * Each device ends offline, with a refused write, unsent writes, and one that an erasure has since overtaken.
 */
export async function capture(build: Build, site: keyof typeof SITES, dir: string, databaseUrl?: string) {
  mkdirSync(dir, { recursive: true })
  const data = join(dir, 'server')
  const where = databaseUrl ? { store: build.postgresStore(databaseUrl) } : { data }
  const server = await build.createServer({ auth: build.auth, ...where })
  const url = await server.listen({ port: 0 })
  // A date in the past, so that whatever is written after a capture is later.
  let time = Date.parse('2025-06-01')
  const now = () => (time += 1000)
  const open = async (space: string, storage?: Storage, grant = {}) => {
    const options = { schema: build.schema, space, source: 'stated', url, storage, now, onError() {} } as const
    const memory = await build.openMemory({ ...options, auth: await build.token(grant) })
    await memory.sync()
    return memory
  }
  const names = SITES[site]
  const mounted = await Promise.all(names.map((name) => STORAGES[name](build, dir)))
  const openBoth = (space: string) =>
    Promise.all(mounted.map(({ storage }, index) => open(space, storage, { actor: names[index] })))
  const [space, cleared] = SPACES

  // The story comes last: the release never settles a refusal on a phone whose newest row is another space's.
  const [c, d] = await openBoth(cleared)
  c.set('city', `${DOOMED} space`)
  openChat(build, c).append({ role: 'user', content: `${DOOMED} space` })
  await syncAll(c, d)
  build.erase(d, { space: cleared })
  await syncAll(d, c)
  c.set('mood', 'new')
  await syncAll(c, d)
  for (const memory of [c, d]) await memory.close()
  const [a, b] = await openBoth(space)
  const request = await tellStory({ build, memory: a }, { build, memory: b })
  for (const memory of [a, b]) await memory.close()

  const devices = {}
  for (const [index, { storage, unmount }] of mounted.entries()) {
    const name = names[index]
    const memory = await open(space, storage, { actor: name, readOnlyKeys: ['key.locked'] })
    memory.set('key.locked', `refused on ${name}`, { evidence: { quote: 'let me' } })
    await memory.sync()
    memory.disconnect()
    memory.set('key.unsent', `unsent on ${name}`)
    memory.increment('steps', 1000)
    const handoff = build.handoff(memory)
    await memory.set('key.overtaken', `${DOOMED} offline`).saved()
    const refused = await build.refusedWrites(memory)
    devices[name] = { reading: readAll(build, memory), refused, unsent: memory.status.unsent, handoff }
    await memory.close()
    await unmount()
  }

  const [last, lastCleared] = [await open(space), await open(cleared)]
  time += 3_600_000
  await last.erase('key.overtaken').synced()
  const spaces = { [space]: readAll(build, last), [cleared]: readAll(build, lastCleared) }
  writeJson(join(dir, 'expected.json'), { request, spaces, devices })
  if (!databaseUrl) {
    writeFileSync(join(dir, 'export.jsonl'), build.exportMemory(last))
    writeFileSync(join(dir, 'changes.bin'), last.changes())
  }
  for (const one of [last, lastCleared, server]) await one.close()
  if (!databaseUrl) await runCommand(build, 'backup', join(dir, 'backup.db'), '--data', data)
}
