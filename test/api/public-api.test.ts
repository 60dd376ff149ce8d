import { readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { beforeAll, describe, expect, test } from 'vitest'
import { writeFiles } from '../support/folders.js'
import { tempDir } from '../support/temp-dir.js'
import { referenceOf } from './reference.js'
import { readSurface } from './surface.js'

const INTERNAL = ['Ledger', 'Replica', 'StoredRecord', 'Pin', 'Draft']
const YJS = /^(yjs|lib0|y-.+)$/

const leaksOf = ({ entries, reached }) =>
  [...entries.flatMap(({ items }) => items), ...reached]
    .filter(({ name, from }) => (from ? YJS.test(from) : INTERNAL.includes(name)))
    .map(({ chain }) => chain)

function goldenText({ entries, reached }): string {
  const section = (title, texts) => `## ${title}\n\n${texts.join('\n\n')}\n`
  const textsOf = (items) => items.map(({ text }) => text)
  // The language's own types are left out: which file declares them is the compiler's business.
  const foreign = reached
    .filter(({ from }) => from && from !== 'typescript')
    .map(({ name, from }) => `${from}: ${name}`)
  return [
    ...entries.map(({ entry, items }) => section(entry, textsOf(items))),
    section('Named by the above, but not exported', textsOf(reached.filter(({ from }) => !from))),
    section('Types of other packages', [[...new Set(foreign)].sort().join('\n')]),
  ].join('\n')
}

describe('the public API', () => {
  let surface
  beforeAll(() => {
    surface = readSurface(fileURLToPath(new URL('../..', import.meta.url)))
  })

  test('is as pinned (after a change that you mean, run `npx vitest run test/api -u`)', async () => {
    await expect(goldenText(surface)).toMatchFileSnapshot('golden/public-api.txt')
  })

  test('is what the API reference says', async () => {
    const folder = fileURLToPath(new URL('../../docs/api/', import.meta.url))
    const pages = referenceOf(surface)
    for (const [file, text] of pages) await expect(text).toMatchFileSnapshot(folder + file)
    expect(readdirSync(folder).filter((file) => !pages.has(file))).toEqual([])
  })

  test('exports each type that a function takes or gives', () => {
    const exported = new Set(surface.entries.flatMap(({ items }) => items.map(({ symbol }) => symbol)))
    const functions = surface.entries.flatMap(({ items }) => items.filter(({ text }) => text.startsWith('function')))
    const hidden = functions.flatMap(({ name, names }) =>
      names.filter((symbol) => !exported.has(symbol)).map((symbol) => `${name} > ${symbol.name}`),
    )
    expect(hidden).toEqual([])
  })

  test('leads to no Yjs type and no internal class', () => {
    expect(leaksOf(surface)).toEqual([])
  })

  test('names nothing that the build strips', () => {
    expect(surface.unresolved).toEqual([])
  })
})

test('planted leaks are found, however indirect, and what users cannot see is not one', () => {
  const root = tempDir()
  const compilerOptions = { module: 'NodeNext', lib: ['ES5'], types: [], declaration: true, stripInternal: true }
  writeFiles(root, {
    'package.json': JSON.stringify({ name: 'app', type: 'module', exports: { '.': './dist/index.js' } }),
    'node_modules/yjs/package.json': JSON.stringify({ types: 'index.d.ts' }),
    'node_modules/yjs/index.d.ts': 'export declare class Doc {}',
    'packages/tsconfig.build.json': JSON.stringify({
      compilerOptions: { ...compilerOptions, rootDir: '.', outDir: '../dist' },
    }),
    'packages/inner.ts': `
      import type { Doc } from 'yjs'
      export class Ledger {}
      export class Draft {}
      /** @internal */
      export interface Stripped {}
      export interface Options { nested: { onDoc(doc: Doc): void }; stripped: Stripped }`,
    'packages/make.ts': `import { Ledger } from './inner.js'; export const make = () => new Ledger()`,
    'packages/index.ts': `
      import type { Draft, Options } from './inner.js'
      import { make } from './make.js'
      export const inferred = () => [make()]
      export function open(options: Options): void {}
      export class Handle {
        private hidden?: Draft
        /** @internal */
        draft?: Draft
      }`,
  })
  const surface = readSurface(root)
  expect(leaksOf(surface)).toEqual(['open > Options > Doc', 'inferred > Ledger'])
  expect(surface.unresolved).toEqual(['open > Options > Stripped'])
})
