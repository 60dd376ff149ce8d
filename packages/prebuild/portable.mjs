// Builds what browsers and React Native import: every export under dist/portable, with Yjs, y-websocket and lib0
// inside. That keeps them apart from an app's own, and spares Metro lib0's need for a crypto polyfill.
// Usage: node portable.mjs [package folder to write into]
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { build } from 'esbuild'
import { licencesOf, privateYjs, root } from './private-yjs.mjs'

const INLINED = ['lib0', 'yjs', 'y-protocols', 'y-websocket']
const OUT = './dist/portable'

const outdir = resolve(process.argv[2] ?? root, OUT)
const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const entryPoints = Object.values(exports)
  .filter((conditions) => conditions.default?.startsWith(OUT))
  .map((conditions) => conditions.default.replace(OUT, './packages').replace(/\.js$/, '.ts'))

rmSync(outdir, { recursive: true, force: true })
await build({
  absWorkingDir: root,
  entryPoints,
  outbase: 'packages',
  outdir,
  bundle: true,
  // The entry points share one copy of the core, as they pass its objects to each other.
  splitting: true,
  format: 'esm',
  target: 'es2022',
  // Folds lib0's computed constants, which an app's bundler would otherwise keep unused. Names stay as they are.
  minifySyntax: true,
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !INLINED.includes(name)),
  alias: {
    'lib0/webcrypto': './packages/prebuild/webcrypto.ts',
    // lib0's plain logger, which needs only `console`. Its browser one brings in its DOM helpers and its schema library.
    'lib0/logging': './node_modules/lib0/logging.node.js',
  },
  inject: ['./packages/prebuild/stringify.ts'],
  define: { 'JSON.stringify': 'wellFormedStringify' },
  plugins: [privateYjs],
  logLevel: 'warning',
})
writeFileSync(join(outdir, 'LICENSES.txt'), licencesOf(INLINED))
