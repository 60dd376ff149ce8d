// What Next.js does to a route: it bundles a second copy of the library, with an empty module for each add-on of `ws`.
import { execFile } from 'node:child_process'
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { expect, it } from 'vitest'
import { tempDir } from '../support/temp-dir.js'

const root = fileURLToPath(new URL('../..', import.meta.url))
const node = (cwd: string, ...args: string[]) => promisify(execFile)(process.execPath, args, { cwd })

const SERVER = `
  import { openMemory } from './packages/index.node.ts'
  import { createServer } from './packages/server/public.ts'
  import { defineSchema } from './packages/index.ts'
  const server = await createServer({ data: 'data', auth: false })
  const url = await server.listen({ port: 0 })
  const device = await openMemory({ schema: defineSchema({}), space: 'u1', url, source: 'stated' })
  const { route } = await import('./bundled.js')
  console.log(JSON.stringify(await route(server, url, device)))
  await device.close()
  await server.close()`

const ROUTE = `
  import { z } from 'zod'
  import { defineSchema, erase, fact, FactweaveError, handoff, openMemory, presence } from './packages/index.node.ts'
  import { pack, searchHistory } from './packages/agent/public.ts'
  import { importMemory } from './packages/integrations/transfer/public.ts'
  import { loadThread, render, startReply, toText } from './packages/prompt/public.ts'
  const schema = defineSchema({ city: fact(z.string()) })
  export async function route(server, url, device) {
    const phone = await openMemory({ schema, space: 'u1', url, source: 'stated' })
    phone.set('city', 'Lisbon')
    await (await loadThread(phone, 't')).ask('Where should I eat? '.repeat(20)).receipt.synced()

    await server.admit({ space: 'u1', handoff: handoff(device) })
    const memory = await server.open({ schema, space: 'u1', actor: 'route', source: 'stated', history: 'on-demand' })
    const thread = await loadThread(memory, 't')
    const reply = await startReply(thread)
    const turn = await thread.prepare()
    reply.write('At the market.')
    await reply.finish()
    const changes = []
    memory.subscribe(({ local }) => changes.push(local))
    thread.append({ role: 'user', content: 'I moved' }, { basedOn: turn.view, facts: (facts) => facts.set('city', 'Porto') })
    await importMemory(memory, '# Notes')
    presence(device)
    let error
    try {
      memory.set('city', 1)
    } catch (thrown) {
      error = thrown
    }
    await memory.sync()
    await phone.sync()
    const result = {
      isShown: [toText(turn).includes('Lisbon'), render(memory.pin()).text.includes('Porto'), (await pack(memory)).text.includes('Porto')],
      said: (await loadThread(phone, 't')).messages.slice(1).map(({ content }) => content[0].text ?? content),
      found: (await searchHistory(memory, 'market')).hits.length > 0,
      changes: [...changes],
      isOurError: error instanceof FactweaveError,
    }
    await erase(memory, { key: 'city' }).receipt.synced()
    await phone.sync()
    await Promise.all([phone.close(), memory.close()])
    return { ...result, city: phone.get('city') ?? null }
  }`

it('syncs from a route, which also uses the server and the memories of another copy', async () => {
  const app = tempDir()
  symlinkSync(join(root, 'node_modules'), join(app, 'node_modules'), 'junction')
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
  await node(root, 'packages/prebuild/node.mjs', app)
  const asBuilt = {
    name: 'as built, and as Next.js resolves it',
    setup({ onResolve, onLoad }) {
      const built = /(protocol\/ws|\/yjs|\/y-websocket)\.js$/
      onResolve({ filter: built }, ({ path, resolveDir }) => ({
        path: join(resolveDir, path).replace(join(root, 'packages'), join(app, 'dist')),
      }))
      onResolve({ filter: /^\.\/bundled\.js$/ }, () => ({ external: true }))
      onResolve({ filter: /^(bufferutil|utf-8-validate)$/ }, ({ path }) => ({ path, namespace: 'empty' }))
      onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'module.exports = {}' }))
    },
  }
  for (const [name, contents] of Object.entries({ server: SERVER, bundled: ROUTE })) {
    const options = { bundle: true, format: 'esm', platform: 'node', packages: 'external', plugins: [asBuilt] }
    await build({ ...options, stdin: { contents, resolveDir: root }, outfile: join(app, `${name}.js`) })
  }
  expect(readFileSync(join(app, 'bundled.js'), 'utf8')).not.toMatch(/from "ws"/)
  expect(JSON.parse((await node(app, 'server.js')).stdout)).toEqual({
    isShown: [true, true, true],
    said: ['At the market.', 'I moved'],
    found: true,
    changes: [true],
    isOurError: true,
    city: null,
  })
})
