import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, it } from 'vitest'
import { bundleIn, withPortableBuild } from '../support/browser-bundle.js'

const LIMIT_BYTES = 65_000
const NODE_ONLY = ['./storage/file', './server', './mcp', './folder', './package.json']
const { exports, peerDependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))

it('bundles openMemory with IndexedDB to at most 65 kB gzipped, zod aside', () =>
  withPortableBuild(async (app) => {
    const main = `
      export { counter, defineSchema, fact, openMemory, set } from 'factweave'
      export { indexedDbStorage } from 'factweave/storage/indexeddb'`
    const { outputFiles } = await bundleIn(app, main, { format: 'esm', external: ['zod'] })
    const gzipped = gzipSync(outputFiles[0].contents, { level: 9 }).length
    console.log(`openMemory with IndexedDB: ${gzipped} bytes gzipped`)
    expect(gzipped).toBeLessThanOrEqual(LIMIT_BYTES)
  }))

it('gives a browser every other entry point with no Node module, one core, and the licences of what is inside', () =>
  withPortableBuild(async (app) => {
    const paths = Object.keys(exports).filter((path) => !NODE_ONLY.includes(path))
    const main = paths.map((path, index) => `export * as entry${index} from 'factweave${path.slice(1)}'`).join('\n')
    const options = { format: 'esm', external: Object.keys(peerDependencies), minify: false }
    const [{ text }] = (await bundleIn(app, main, options)).outputFiles
    expect(text.match(/Symbol\("replica"\)/g)).toHaveLength(1)
    expect(readFileSync(join(app, 'node_modules/factweave/dist/portable/LICENSES.txt'), 'utf8')).toMatch(
      /^yjs\n.*MIT/ms,
    )
    await expect(bundleIn(app, `import 'node:fs'`, options)).rejects.toThrow(/node:fs/)
  }))
