import { type AnyMemory, fail, loadHistory, quote, replicaOf } from '../../core/index.js'
import { Allowance } from './allowance.js'
import { readAll } from './byte-source.js'
import { chatsIn, type Unpacker } from './chats/find-chats.js'
import { importChats } from './chats/import-chats.js'
import { decodeText } from './decode.js'
import { isMarkdown, jsonFormatOf } from './detect.js'
import { FENCE, parseExport, parseNodes, unfenced } from './json-node.js'
import { readLettaFile } from './letta-file.js'
import { readMarkdownFile } from './markdown-file.js'
import { readMcpFile } from './mcp-file.js'
import { readMem0File } from './mem0-file.js'
import { readObjectFile } from './object-file.js'
import { Rehearsal } from './rehearsal.js'
import {
  IMPORT_FORMATS,
  type ImportContent,
  type ImportFormat,
  type ImportOptions,
  type ImportSummary,
} from './summary.js'
import { writeExport } from './write-export.js'
import { writePlan } from './write-plan.js'

/** Brings a file's content into a memory. A file with a flaw changes nothing, and importing it again adds nothing. */
export function importMemory(
  memory: AnyMemory,
  content: ImportContent,
  options: ImportOptions = {},
): Promise<ImportSummary> {
  return importWith(undefined, memory, content, options)
}

export async function importWith(
  unpacker: Unpacker | undefined,
  memory: AnyMemory,
  content: ImportContent,
  options: ImportOptions,
): Promise<ImportSummary> {
  const { format } = options
  if (format && !IMPORT_FORMATS.includes(format))
    fail('invalid_argument', `format is ${quote(String(format))}; give one of ${IMPORT_FORMATS.join(', ')}.`)
  const found = await chatsIn(content, options, unpacker)
  if ('files' in found) return importChats(memory, found, options)
  const whole = typeof content === 'string' || content instanceof Uint8Array ? content : await readAll(found)
  return importWhole(memory, whole, options)
}

/** For the formats that are read in one piece, and written in one. */
async function importWhole(
  memory: AnyMemory,
  content: Uint8Array | string,
  options: ImportOptions,
): Promise<ImportSummary> {
  const { name, dryRun = false } = options
  const given = options.format as Exclude<ImportFormat, 'chatgpt' | 'claude'> | undefined
  const target = replicaOf(memory)
  const allowance = new Allowance(options.maxItems)
  const text = decodeText(content, allowance)
  const isText = given ? given === 'markdown' : isMarkdown(text, name)
  if (!isText && FENCE.test(text)) {
    const found = await chatsIn(unfenced(text), options, undefined)
    if ('files' in found) return importChats(memory, found, options)
  }
  const mayBeExport = !isText && (given ?? 'factweave') === 'factweave' && options.maxItems === undefined
  const exported = mayBeExport ? parseExport(text) : undefined
  const nodes = isText || exported ? [] : parseNodes(text, allowance)
  const format = isText ? 'markdown' : exported ? 'factweave' : (given ?? jsonFormatOf(nodes))
  const readers = {
    letta: () => readLettaFile(nodes),
    mcp: () => readMcpFile(nodes),
    mem0: () => readMem0File(nodes, options.user?.normalize()),
    markdown: () => readMarkdownFile(text, name),
    json: () => readObjectFile(nodes, target.schema, !given),
  }
  const plan = format === 'factweave' ? undefined : readers[format]()
  // Only the history can tell which of the file's messages are here already, and what its erasures would take.
  if (target.ledger.elided && (!plan || plan.items.some(({ op }) => op === 'say')))
    await loadHistory(memory, { signal: options.signal, timeoutMs: options.timeoutMs })
  const rehearsal = new Rehearsal(target)
  const outcome = plan
    ? await writePlan(rehearsal, plan, format === 'json', options, allowance)
    : writeExport(rehearsal, exported ?? nodes, options)
  if (options.signal?.aborted) fail('aborted', 'The import was stopped. Nothing was written.')
  rehearsal.vet()
  if (!dryRun) await rehearsal.perform(options)
  return { format, dryRun, ...outcome }
}
