import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const source = (path: string) => fileURLToPath(new URL(`../../packages/${path}`, import.meta.url))

/** A script that puts the module's exports in the global `app`. It takes factweave from source, as a browser would. */
export async function browserBundle(entry: URL): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(entry)],
    bundle: true,
    minify: true,
    globalName: 'app',
    write: false,
    plugins: [
      {
        name: 'browser entry point',
        // tsconfig.json maps the other entry points, but gives this one as Node has it.
        setup: ({ onResolve }) => onResolve({ filter: /^factweave$/ }, () => ({ path: source('index.ts') })),
      },
    ],
  })
  return outputFiles[0].text
}
