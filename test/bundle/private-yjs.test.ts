import { execFile } from 'node:child_process'
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, it } from 'vitest'
import { bundleIn, withPortableBuild } from '../support/browser-bundle.js'
import { tempDir } from '../support/temp-dir.js'

const root = fileURLToPath(new URL('../..', import.meta.url))
const node = (cwd: string, ...args: string[]) => promisify(execFile)(process.execPath, args, { cwd })
const manifest = (folder: string) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'))

it.each(['lib0', 'yjs', 'y-protocols', 'y-websocket'])('pins %s to the version that is tested', (name) => {
  expect(manifest('.').dependencies[name]).toBe(manifest(`node_modules/${name}`).version)
})

it("runs beside an app's own Yjs in a bundle, with no warning", () =>
  withPortableBuild(async (app) => {
    const main = `
      import { counter, defineSchema, openMemory } from 'factweave'
      import * as Y from 'yjs'
      const memory = await openMemory({ schema: defineSchema({ steps: counter() }), space: 'u1', source: 'stated' })
      memory.increment('steps')
      const doc = new Y.Doc()
      Y.applyUpdate(doc, memory.changes())
      console.log(doc.getMap('r').size)`
    writeFileSync(join(app, 'main.mjs'), (await bundleIn(app, main, { format: 'esm' })).outputFiles[0].text)
    expect(await node(app, 'main.mjs')).toEqual({ stdout: '2\n', stderr: '' })
  }))

it("is whole in Node, is the provider's copy too, and runs beside an app's own with no warning", async () => {
  const app = tempDir()
  await node(root, 'packages/prebuild/node.mjs', app)
  symlinkSync(join(root, 'node_modules'), join(app, 'node_modules'), 'junction')
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
  const main = `
    import * as Y from 'yjs'
    import { Doc } from './dist/core/ledger/yjs.js'
    import { WebsocketProvider } from './dist/client/sync/y-websocket.js'
    const [doc, theirs] = [new Doc(), new Y.Doc()]
    doc.on('update', (update) => Y.applyUpdate(theirs, update))
    doc.getMap('m').set('city', 'Lisbon')
    console.log(theirs.getMap('m').get('city'), doc instanceof Y.Doc, typeof WebsocketProvider)`
  writeFileSync(join(app, 'main.js'), main)
  expect(await node(app, 'main.js')).toEqual({ stdout: 'Lisbon false function\n', stderr: '' })
  expect(readFileSync(join(app, 'dist/client/sync/y-websocket.js'), 'utf8')).not.toMatch(/\bDoc = class|"yjs"/)
})
