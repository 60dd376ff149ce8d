// Yjs and y-websocket hold much that factweave never runs, and that no bundler can drop, as methods refer to it.
import { readFile } from 'node:fs/promises'
import ts from 'typescript'

/** Functions and methods whose bodies become a throw. What only they needed then falls away. */
const CUTS = {
  // Records go straight into the document's store, so no transaction runs and no other shared type is made.
  'yjs/src/utils/Transaction.js': ['transact'],
  'yjs/src/utils/Doc.js': ['Doc.getArray', 'Doc.getText', 'Doc.getXmlElement', 'Doc.getXmlFragment'],
  'yjs/src/structs/Item.js': [
    'Item.getMissing',
    'Item.integrate',
    'Item.mergeWith',
    'Item.delete',
    'Item.gc',
    'Item.write',
  ],
  'yjs/src/types/YMap.js': ['YMap._callObserver', 'YMap.set', 'YMap.delete', 'YMap.clear'],
  'yjs/src/types/AbstractType.js': ['warnPrematureAccess'],
  // The client decodes and checks updates itself, and links tabs through their storage.
  'y-protocols/sync.js': ['readSyncMessage', 'writeSyncStep2'],
  'y-protocols/awareness.js': ['applyAwarenessUpdate'],
  'lib0/broadcastchannel.js': ['getChannel'],
}

const THROW = `{ throw new Error('This part of Yjs is left out of factweave. Please report this as a bug.') }`

/** Throws if a name is not defined exactly once, so that an upgrade cannot change what is cut unnoticed. */
export function cutBodies(path, source, names) {
  const found = []
  const visit = (node) => {
    const definition = ts.isVariableDeclaration(node) ? node.initializer : node
    const name = ts.isMethodDeclaration(node) ? `${node.parent.name?.text}.${node.name.text}` : node.name?.text
    if (definition?.body && names.includes(name)) found.push({ name, body: definition.body })
    else ts.forEachChild(node, visit)
  }
  visit(ts.createSourceFile(path, source, ts.ScriptTarget.Latest, true))
  for (const name of names) {
    const count = found.filter((cut) => cut.name === name).length
    if (count !== 1) throw new Error(`${path} defines ${name} ${count} times; review the cuts in cut-unused.mjs.`)
  }
  return found.reduceRight((text, { body }) => text.slice(0, body.getStart()) + THROW + text.slice(body.end), source)
}

/** An esbuild plugin. */
export const cutUnused = {
  name: 'cut unused',
  setup({ onResolve, onLoad, resolve }) {
    // Yjs's entry point only adds a warning about second copies, and this one is private.
    onResolve({ filter: /^yjs$/ }, async ({ kind, resolveDir }) => {
      const { path } = await resolve('yjs/src/index.js', { kind, resolveDir })
      return { path: path.replace(/index\.js$/, 'internals.js'), sideEffects: false }
    })
    // lib0 sets up logging and the DOM on import, which matters only to code that uses them.
    onResolve({ filter: /^lib0\/logging$/ }, async ({ kind, resolveDir, pluginData }) => {
      if (pluginData) return undefined
      const { path } = await resolve('lib0/logging', { kind, resolveDir, pluginData: true })
      return { path, sideEffects: false }
    })
    onLoad({ filter: /node_modules.*\.js$/ }, async ({ path }) => {
      const names = CUTS[path.replaceAll('\\', '/').split('node_modules/').pop()]
      return names && { contents: cutBodies(path, await readFile(path, 'utf8'), names) }
    })
  },
}
