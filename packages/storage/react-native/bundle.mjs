// Builds the exports that have a "react-native" condition, with Yjs and lib0 inside. Under that condition lib0
// imports a package that it does not declare, and otherwise it needs a global `crypto`, which Hermes lacks.
// Usage: node bundle.mjs [package folder to write into]
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const INLINED = ['lib0', 'yjs', 'y-protocols', 'y-websocket']
const OUT = './dist/react-native'

const root = fileURLToPath(new URL('../../..', import.meta.url))
const outdir = resolve(process.argv[2] ?? root, OUT)
const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const targets = Object.values(exports).flatMap((conditions) => conditions['react-native'] ?? [])

rmSync(outdir, { recursive: true, force: true })
await build({
  absWorkingDir: root,
  entryPoints: targets.map((target) => target.replace(OUT, './packages').replace(/\.js$/, '.ts')),
  outbase: 'packages',
  outdir,
  bundle: true,
  // The entry points share one copy of the core, as they pass its objects to each other.
  splitting: true,
  format: 'esm',
  target: 'es2022',
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !INLINED.includes(name)),
  alias: { 'lib0/webcrypto': './packages/storage/react-native/webcrypto.ts' },
  inject: ['./packages/storage/react-native/stringify.ts'],
  define: { 'JSON.stringify': 'wellFormedStringify' },
  logLevel: 'warning',
})

const licences = INLINED.map((name) => {
  const folder = join(root, 'node_modules', name)
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`
})
writeFileSync(join(outdir, 'LICENSES.txt'), licences.join('\n\n'))
