import { execFile } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { type BuildOptions, build } from 'esbuild'

const root = fileURLToPath(new URL('../..', import.meta.url))

/** Lends an app's folder, with a fresh portable build installed in it as `factweave`. */
export async function withPortableBuild<T>(use: (app: string) => Promise<T>): Promise<T> {
  const app = realpathSync(mkdtempSync(join(tmpdir(), 'factweave-')))
  try {
    const installed = join(app, 'node_modules/factweave')
    await promisify(execFile)(process.execPath, [join(root, 'packages/prebuild/portable.mjs'), installed])
    cpSync(join(root, 'package.json'), join(installed, 'package.json'))
    return await use(app)
  } finally {
    rmSync(app, { recursive: true, force: true })
  }
}

/** Bundles a module of the app for a browser. esbuild then fails on any import of a Node module. */
export const bundleIn = (app: string, contents: string, options: BuildOptions) =>
  build({
    stdin: { contents, resolveDir: app },
    nodePaths: [join(root, 'node_modules')],
    bundle: true,
    minify: true,
    target: 'es2022',
    write: false,
    logLevel: 'silent',
    ...options,
  })

/** A script that puts the module's exports in the global `app`. The module may import only packages. */
export function browserBundle(entry: URL): Promise<string> {
  return withPortableBuild(async (app) => {
    const { outputFiles } = await bundleIn(app, readFileSync(entry, 'utf8'), { globalName: 'app' })
    return outputFiles[0].text
  })
}
