import { execFileSync } from 'node:child_process'
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
} from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'

/** The commit that users run. Every path in this file is a path of that commit, whatever the layout is today. */
export const RELEASED_COMMIT = 'e5156e4474e50d1da7ade74b0d478bc9c73ed31c'

const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url))

const git = (repository: string, ...args: string[]) =>
  execFileSync('git', args, {
    cwd: repository,
    stdio: 'pipe',
    maxBuffer: 2 ** 28,
    timeout: 50_000,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0' },
  })

/** A shallow clone may lack the commit. */
function fetchIfMissing(repository: string) {
  try {
    git(repository, 'cat-file', '-e', `${RELEASED_COMMIT}^{commit}`)
  } catch {
    try {
      git(repository, 'fetch', '--no-tags', 'origin', RELEASED_COMMIT)
    } catch (cause) {
      throw new Error(
        `These tests build the released commit ${RELEASED_COMMIT}, which ${repository} lacks and could not fetch ` +
          'from origin. Use a clone with its whole history, or run `git fetch --unshallow`.',
        { cause },
      )
    }
  }
}

/** Compiles each file on its own, as the release's build does, so that every internal module can be imported. */
function compile(source: string, into: string) {
  const packages = join(source, 'packages')
  const files = readdirSync(packages, { recursive: true, encoding: 'utf8' })
  buildSync({
    entryPoints: files.filter((file) => /(?<!\.test)\.tsx?$/.test(file)).map((file) => join(packages, file)),
    outbase: packages,
    outdir: join(into, 'dist'),
    tsconfig: join(source, 'tsconfig.json'),
    format: 'esm',
    target: 'es2022',
    logLevel: 'error',
  })
  copyFileSync(join(source, 'package.json'), join(into, 'package.json'))
}

/**
 * The folder of the released package, with its package.json and dist/. The first call builds it from git history.
 * It lies under node_modules, so it finds its dependencies there and vitest loads it untransformed.
 * So those that only the release has, such as jsonc-parser, stay among our development dependencies.
 */
export function releasedFolder(repository = REPOSITORY): string {
  const cache = join(repository, 'node_modules', '.cache', 'factweave-released')
  const folder = join(cache, RELEASED_COMMIT)
  if (existsSync(folder)) return folder
  fetchIfMissing(repository)
  mkdirSync(cache, { recursive: true })
  const scratch = mkdtempSync(join(cache, 'building-'))
  try {
    const archive = git(repository, 'archive', RELEASED_COMMIT, 'packages', 'package.json', 'tsconfig.json')
    execFileSync('tar', ['-xf', '-'], { cwd: scratch, input: archive })
    compile(scratch, join(scratch, 'built'))
    // One rename publishes the whole build. Of processes that build at once, the first wins and the rest use its work.
    renameSync(join(scratch, 'built'), folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
  return folder
}

/**
 * Imports a module of the released commit, either as its users do (`factweave`, `factweave/server`) or by its path
 * there (`packages/client/open-memory.js`). Its classes are not today's, so compare an error's `code`, not its class.
 */
export async function importReleased(name: string) {
  const folder = releasedFolder()
  const { exports } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const entry = exports[name.replace(/^factweave/, '.')]
  const file = name.startsWith('packages/') ? name.replace('packages/', 'dist/') : (entry?.node ?? entry)
  if (!file || !existsSync(join(folder, file))) throw new Error(`The released commit has no module "${name}".`)
  return import(pathToFileURL(join(folder, file)).href)
}
