import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import { beforeAll, describe, expect, it } from 'vitest'
import { bundleIn, withPortableBuild } from '../support/browser-bundle.js'

const LIMIT_BYTES = 65_000
/** What it is today, so an addition must find its room. */
const CAP_BYTES = 87_600
const NODE_ONLY = ['./storage/file', './server', './mcp', './folder', './package.json']
const { exports, peerDependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))

describe('openMemory with IndexedDB, zod aside', () => {
  const main = (index: string, storage: string) => `
    export { counter, defineSchema, fact, openMemory, set } from ${JSON.stringify(index)}
    export { indexedDbStorage } from ${JSON.stringify(storage)}`
  const source = (path: string) => fileURLToPath(new URL(`../../packages/${path}`, import.meta.url))
  const gzipped = (text: string) => gzipSync(text, { level: 9 }).length
  let whole: string
  let ours: string

  beforeAll(() =>
    withPortableBuild(async (app) => {
      const bundle = async (contents: string, options) =>
        (await bundleIn(app, contents, { format: 'esm', ...options })).outputFiles[0].text
      whole = await bundle(main('factweave', 'factweave/storage/indexeddb'), { external: ['zod'] })
      ours = await bundle(main(source('index.ts'), source('storage/indexeddb.ts')), { packages: 'external' })
    }),
  )

  it("is our code and the Yjs stack's", () => {
    const [all, own] = [gzipped(whole), gzipped(ours)]
    console.log(`openMemory with IndexedDB: ${all} bytes gzipped, of which ${own} ours and ${all - own} dependencies`)
    const packages = Array.from(ours.matchAll(/\bfrom"([\w-]+)[\w/]*"/g), ([, name]) => name)
    expect(new Set(packages)).toEqual(new Set(['lib0', 'yjs', 'y-websocket']))
  })

  it('leaves presence out', () => {
    expect(whole).not.toMatch(/presence/i)
  })

  it("leaves lib0's DOM helpers and schema library out", () => {
    expect(whole).not.toMatch(/DOMParser|0schema/)
  })

  it('has not grown past its cap', () => {
    expect(gzipped(whole)).toBeLessThanOrEqual(CAP_BYTES)
  })

  // A known miss, which docs/reference/storage.md states. Once the limit is met this fails: then take `.fails` away.
  it.fails('is at most 65 kB gzipped', () => {
    expect(gzipped(whole)).toBeLessThanOrEqual(LIMIT_BYTES)
  })
})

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
