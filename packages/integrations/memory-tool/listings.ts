// What the model sees. The layout is that of Anthropic's own handlers, which models expect.
import { byteLength, fail, type Pin } from '../../core/index.js'
import { fileIn, pathsIn } from '../files.js'

/** Lines `first` to `last`, counted from 1. */
export function numbered(text: string, first = 1, last = Number.POSITIVE_INFINITY): string {
  const start = Math.max(1, first)
  const lines = text.split('\n').slice(start - 1, last)
  return lines.map((line, index) => `${String(start + index).padStart(6)}\t${line}`).join('\n')
}

export function showFile(path: string, text: string, range: readonly number[] | null | undefined): string {
  const [first = 1, last = -1] = range ?? []
  const lines = text.split('\n').length
  if (first > lines || (last !== -1 && last < first))
    fail('invalid_argument', `view_range [${first}, ${last}] holds no line: /${path} has lines 1 to ${lines}.`)
  return `Here's the content of /${path} with line numbers:\n${numbered(text, first, last === -1 ? lines : last)}`
}

const sizeOf = (bytes: number) => (bytes < 1024 ? `${bytes}B` : `${Number((bytes / 1024).toFixed(1))}K`)

/** A folder is only the start of its files' paths, and its size is theirs. */
export function showFolder(view: Pin, folder: string): string {
  const sizes = new Map([[folder, 0]])
  for (const path of pathsIn(view, `${folder}/`)) {
    const names = path.slice(folder.length + 1).split('/')
    const bytes = byteLength(fileIn(view, path) ?? '')
    const count = (entry: string) => sizes.set(entry, (sizes.get(entry) ?? 0) + bytes)
    count(folder)
    for (const [depth, name] of names.slice(0, 2).entries()) {
      if (name.startsWith('.') || name === 'node_modules') break
      count([folder, ...names.slice(0, depth + 1)].join('/') + (depth < names.length - 1 ? '/' : ''))
    }
  }
  return [
    `Here're the files and directories up to 2 levels deep in /${folder}, excluding hidden items and node_modules:`,
    ...Array.from(sizes, ([path, bytes]) => `${sizeOf(bytes)}\t/${path}`),
  ].join('\n')
}
