import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import ts from 'typescript'
import { expect, onTestFinished, test } from 'vitest'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const read = (page) => readFileSync(join(ROOT, page), 'utf8')
const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]

/** Each snippet as a module, padded so that an error names the page's line. One that starts with a file's name can be imported. */
function snippetsIn(page) {
  const text = read(page)
  return [...text.matchAll(/^```(tsx?)\n(.*?)^```/gms)].map(({ 1: extension, 2: code, index }) => {
    const line = text.slice(0, index).split('\n').length
    const [, name] = /^\/\/ (\w+\.tsx?)\n/.exec(code) ?? []
    const path = name ? join(ROOT, dirname(page), name) : join(ROOT, `${page}.${line}.${extension}`)
    return [path, `${'\n'.repeat(line)}${code}export {}\n`]
  })
}

/** What the phone's guide uses of packages that need a phone's toolchain. */
const NATIVE_TYPES = `
declare module 'expo-sqlite' { function openDatabaseAsync(name: string): Promise<import('factweave/storage/native').SqliteDatabase> }
declare module 'react-native' { const AppState: { addEventListener(type: 'change', listener: (state: string) => void): { remove(): void } } }
declare module '@react-native-community/netinfo' { export default {} as { addEventListener(listener: () => void): () => void } }`

const withAssertions = pages.flatMap(snippetsIn).filter(([, code]) => code.includes("'node:assert/strict'"))

test.each(withAssertions.map(([path, code]) => [relative(ROOT, path), code]))(
  '%s runs, and what it asserts holds',
  async (_, code) => {
    // Inside the project, so that its imports resolve.
    const file = join(ROOT, 'test-results', `snippet-${randomUUID()}.ts`)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, code)
    onTestFinished(() => rmSync(file))
    await expect(import(file)).resolves.toBeDefined()
  },
)

test('every TypeScript snippet type-checks', { timeout: 180_000 }, () => {
  const snippets = new Map([...pages.flatMap(snippetsIn), [join(ROOT, 'docs/native.d.ts'), NATIVE_TYPES]])
  const { options } = ts.getParsedCommandLineOfConfigFile(join(ROOT, 'tsconfig.json'), {}, ts.sys)
  const host = ts.createCompilerHost(options)
  host.readFile = (path) => snippets.get(path) ?? ts.sys.readFile(path)
  host.fileExists = (path) => snippets.has(path) || ts.sys.fileExists(path)
  const program = ts.createProgram([...snippets.keys()], options, host)
  const errors = [...snippets.keys()].flatMap((path) => {
    const file = program.getSourceFile(path)
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]
  })
  expect(snippets.size).toBeGreaterThan(20)
  expect(ts.formatDiagnostics(errors, host)).toBe('')
})

/** Repeats are numbered, as a Markdown host does. */
function anchorsIn(page) {
  const names = [...read(page).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
  return names.map((name, at) => [name, names.slice(0, at).filter((one) => one === name).length || []].flat().join('-'))
}

test('every link within the manual leads somewhere, and an index lists every page', () => {
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```/gms, '')
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ].flatMap(([link, path, anchor]) => {
      const target = path ? relative(ROOT, join(ROOT, dirname(page), path)) : page
      return existsSync(join(ROOT, target)) && (!anchor || anchorsIn(target).includes(anchor)) ? [] : `${page}: ${link}`
    }),
  )
  expect(broken).toEqual([])
  const indexes = pages.filter((page) => page.endsWith('README.md'))
  const isListed = (page) => indexes.some((index) => read(index).includes(`](${relative(dirname(index), page)})`))
  expect(pages.slice(1).filter((page) => !isListed(page))).toEqual([])
})

test('every file that the architecture page walks through exists', () => {
  const named = [...read('docs/architecture.md').matchAll(/`((?:core|client|server|prompt)\/[\w/-]+\.ts)`/g)]
  expect(named.length).toBeGreaterThan(15)
  expect(named.map(([, file]) => file).filter((file) => !existsSync(join(ROOT, 'packages', file)))).toEqual([])
})
