import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import { build } from 'esbuild'
import { expect, it } from 'vitest'

const LIMIT_BYTES = 45_000

/** For a browser, esbuild fails on any import of a Node module. */
async function bundle(contents: string) {
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: fileURLToPath(new URL('../../packages', import.meta.url)) },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    target: 'es2022',
    external: ['zod', 'react'],
    metafile: true,
    write: false,
    logLevel: 'silent',
  })
  const [{ inputs }] = Object.values(metafile.outputs)
  const parts = new Map<string, number>()
  for (const [path, { bytesInOutput }] of Object.entries(inputs)) {
    const part = /.*(?:node_modules|packages)\/([^/]+)/.exec(path)?.[1]
    if (part && bytesInOutput) parts.set(part, (parts.get(part) ?? 0) + bytesInOutput)
  }
  return { gzipped: gzipSync(outputFiles[0].contents, { level: 9 }).length, parts }
}

it('bundles openMemory with IndexedDB to at most 45 kB gzipped, zod aside', async () => {
  const { gzipped, parts } = await bundle(`
    export { counter, defineSchema, fact, openMemory, set } from './index.js'
    export { indexedDbStorage } from './storage/indexeddb.js'`)
  const report = `${gzipped} bytes gzipped. Minified: ${[...parts].map((part) => part.join(' ')).join(', ')}`
  console.log(report)
  expect([...parts.keys()]).toEqual(expect.arrayContaining(['core', 'client', 'storage', 'yjs']))
  expect(gzipped, report).toBeLessThanOrEqual(LIMIT_BYTES)
})

it.each(['index', 'storage/indexeddb', 'storage/native', 'prompt/public', 'agent/public'])(
  'has no Node module in %s',
  async (entry) => {
    const { parts } = await bundle(`export * from './${entry}.js'`)
    for (const name of ['ws', 'libsql', 'server']) expect(parts.has(name), name).toBe(false)
  },
)

it('would notice a Node module', async () => {
  await expect(bundle(`export * from './storage/file.js'`)).rejects.toThrow(/node:fs/)
})
