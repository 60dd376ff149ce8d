// Gives the Node build a private copy of Yjs too. Our version is pinned, so an app's own may well be another, and Yjs
// would warn of being imported twice. It writes over what tsc made of the two modules that import the stack.
// Usage: node node.mjs [package folder to write into]
import { writeFileSync } from 'node:fs'
import { builtinModules } from 'node:module'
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

/** `ws` is CommonJS, and a module has no `require`. */
const importBuiltins = {
  name: 'import builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\w+$/ }, ({ path, kind }) =>
      kind === 'require-call' && builtinModules.includes(path) ? { path, namespace: 'builtin' } : undefined,
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `import builtin from 'node:${path}'; module.exports = builtin`,
    }))
  },
}

// `ws` looks for two optional add-ons. Next.js's webpack gives it an empty module for each, which it then calls.
await build({
  absWorkingDir: root,
  entryPoints: ['packages/protocol/ws.ts'],
  outbase: 'packages',
  outdir,
  bundle: true,
  format: 'esm',
  platform: 'node',
  minifySyntax: true,
  define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
  plugins: [importBuiltins],
  logLevel: 'warning',
})
writeFileSync(join(outdir, 'LICENSES.txt'), licencesOf(['yjs', 'y-protocols', 'y-websocket', 'ws']))
