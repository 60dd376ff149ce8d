import { fail, quote } from '../../core/index.js'
import { isExport } from './export-format.js'
import { FENCE, type JsonNode } from './json-node.js'
import { isLettaFile } from './letta-file.js'
import { isMcpFile } from './mcp-file.js'
import { isMem0File } from './mem0-file.js'
import type { ImportFormat } from './summary.js'

/** Any text is valid Markdown, so damaged JSON, or a table, must not fall through to it. */
export function isMarkdown(text: string, name = ''): boolean {
  const extension = /\.(\w+)$/.exec(name.replace(/\.txt$/i, ''))?.[1]?.toLowerCase()
  if (extension && ['md', 'mdc', 'mdx', 'markdown'].includes(extension)) return true
  if (extension && ['json', 'jsonl', 'ndjson', 'af'].includes(extension)) return false
  if (/^("?\{|\[\s*([{"\]]|$))/.test(text.trimStart()) || FENCE.test(text)) return false
  if (extension)
    fail(
      'malformed',
      `${quote(name)} is neither JSON nor named as Markdown. To keep it as text, give the format "markdown".`,
    )
  return true
}

export function jsonFormatOf(nodes: readonly JsonNode[]): Exclude<ImportFormat, 'chatgpt' | 'claude' | 'markdown'> {
  if (isExport(nodes)) return 'factweave'
  if (isLettaFile(nodes)) return 'letta'
  if (isMem0File(nodes)) return 'mem0'
  return isMcpFile(nodes) ? 'mcp' : 'json'
}
