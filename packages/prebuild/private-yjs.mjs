import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

export const root = fileURLToPath(new URL('../..', import.meta.url))

/**
 * An esbuild plugin that takes Yjs from its own source modules, unchanged. It skips only the entry point, which
 * re-exports them and warns of a second copy. No object of this copy ever meets the app's.
 */
export const privateYjs = {
  name: 'private Yjs',
  setup({ onResolve, onLoad, resolve }) {
    onResolve({ filter: /^yjs$/ }, async ({ kind, resolveDir }) => {
      const { path } = await resolve('yjs/src/index.js', { kind, resolveDir })
      return { path: path.replace(/index\.js$/, 'internals.js'), sideEffects: false }
    })
    // The modules import each other in a circle. Joined by themselves they run in Yjs's order, whoever imports what.
    onLoad({ filter: /yjs.src.internals\.js$/ }, async ({ path }) => {
      const options = { absWorkingDir: root, bundle: true, packages: 'external', format: 'esm', write: false }
      return { contents: (await build({ ...options, entryPoints: [path] })).outputFiles[0].text }
    })
  },
}

/** The text that must go with a copy of these packages. */
export function licencesOf(names) {
  const texts = names.map((name) => {
    const folder = join(root, 'node_modules', name)
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
    return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`
  })
  return texts.join('\n\n')
}
