import type { AnyMemory } from '../../core/index.js'
import { nodeUnpacker } from './chats/node-unpacker.js'
import { importWith } from './import-memory.js'
import type { ImportContent, ImportOptions, ImportSummary } from './summary.js'

export * from './public.js'

/** Brings a file's content into a memory. A file with a flaw changes nothing, and importing it again adds nothing. */
export function importMemory(
  memory: AnyMemory,
  content: ImportContent,
  options: ImportOptions = {},
): Promise<ImportSummary> {
  return importWith(nodeUnpacker, memory, content, options)
}
