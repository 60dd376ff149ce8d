import { basename, extname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import type { ModelSettings } from './settings.js'

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
}

/** The page's files, by path. */
export type Site = ReadonlyMap<string, { readonly type: string; readonly contents: Uint8Array }>

export async function buildSite(model: ModelSettings | undefined): Promise<Site> {
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(new URL('../page', import.meta.url)),
    entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'styles/main.css', 'service-worker.js'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    // Without the repository's tsconfig and its paths, `factweave` resolves as in any app: to the built package alone.
    tsconfigRaw: { compilerOptions: { jsx: 'react-jsx' } },
    define: { MODEL: JSON.stringify(model?.name ?? null) },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    outdir: 'site',
    write: false,
    logLevel: 'silent',
  }).catch((cause: Error) => {
    throw new Error(`The page did not bundle. Has \`npm run build\` run?\n${cause.message}`)
  })
  return new Map(
    outputFiles.map(({ path, contents }) => [
      `/${basename(path).replace('index.html', '')}`,
      { type: TYPES[extname(path)] as string, contents },
    ]),
  )
}
