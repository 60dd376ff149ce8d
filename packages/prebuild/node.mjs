// Gives the Node build a private copy of Yjs too. Our version is pinned, so an app's own may well be another, and Yjs
// would warn of being imported twice. It writes over what tsc made of the two modules that import the stack.
// Usage: node node.mjs [package folder to write into]
import { writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { build } from 'esbuild'
import { licencesOf, privateYjs, root } from './private-yjs.mjs'

const outdir = resolve(process.argv[2] ?? root, 'dist')

await build({
  absWorkingDir: root,
  entryPoints: ['packages/core/ledger/yjs.ts', 'packages/client/sync/y-websocket.ts'],
  outbase: 'packages',
  outdir,
  chunkNames: 'private-yjs',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  external: ['lib0'],
  plugins: [privateYjs],
  logLevel: 'warning',
})
writeFileSync(join(outdir, 'LICENSES.txt'), licencesOf(['yjs', 'y-protocols', 'y-websocket']))
