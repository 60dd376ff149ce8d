import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import ts from 'typescript'
import { expect, test } from 'vitest'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const read = (page) => readFileSync(join(ROOT, page), 'utf8')
const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]

/** Each snippet as a module of its own, padded so that an error names the page's line. */
function snippetsIn(page) {
  const text = read(page)
  return [...text.matchAll(/^```(tsx?)\n(.*?)^```/gms)].map(({ 1: extension, 2: code, index }) => {
    const line = text.slice(0, index).split('\n').length
    return [join(ROOT, `${page}.${line}.${extension}`), `${'\n'.repeat(line)}${code}export {}\n`]
  })
}

test('every TypeScript snippet type-checks', { timeout: 180_000 }, () => {
  const snippets = new Map(pages.flatMap(snippetsIn))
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

const anchorsIn = (page) =>
  [...read(page).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test('every link within the manual leads somewhere, and the README lists every page', () => {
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
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`](${page})`))).toEqual([])
})

test('every file that the architecture page walks through exists', () => {
  const named = [...read('docs/architecture.md').matchAll(/`((?:core|client|server|prompt)\/[\w/-]+\.ts)`/g)]
  expect(named.length).toBeGreaterThan(15)
  expect(named.map(([, file]) => file).filter((file) => !existsSync(join(ROOT, 'packages', file)))).toEqual([])
})
