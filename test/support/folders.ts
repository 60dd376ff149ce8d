import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'

export function writeFiles(dir: string, files: Record<string, string | Uint8Array>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true })
    writeFileSync(join(dir, path), content)
  }
}

/** Every regular file by its path, but for the sync's own. */
export function readFiles(dir: string, encoding: BufferEncoding = 'utf8', below = dir): Record<string, string> {
  const entries = readdirSync(below, { withFileTypes: true }).filter(({ name }) => !name.startsWith('.factweave'))
  return Object.fromEntries(
    entries.flatMap((entry) => {
      const path = join(below, entry.name)
      if (entry.isDirectory()) return Object.entries(readFiles(dir, encoding, path))
      return entry.isFile() ? [[relative(dir, path).replaceAll('\\', '/'), readFileSync(path, encoding)]] : []
    }),
  )
}
