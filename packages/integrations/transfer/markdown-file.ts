import { fail, quote } from '../../core/index.js'
import { FILE, isPlainPath } from '../files.js'
import type { Plan } from './plan.js'

/** The document stays whole, as a file that merges by line and that a folder sync writes out. */
export function readMarkdownFile(text: string, name = 'imported.md'): Plan {
  const bare = name.replace(/\.txt$/i, '')
  const path = /\.(md|mdc|mdx|markdown)$/i.test(bare) ? bare : `${bare}.md`
  if (!isPlainPath(path))
    fail('invalid_argument', `${quote(name)} cannot name a file. Give a relative path, with no "..".`)
  const start = text.lastIndexOf('\n', text.search(/\S/)) + 1
  const value = `${text.slice(start).trimEnd()}\n`
  return { items: [{ what: 'file', op: 'set', key: FILE + path, value }], warnings: [], source: 'observed' }
}
