import type { Source, WaitOptions } from '../../core/index.js'

/** Engines cannot hold a much longer string. */
export const MOST_IMPORT_BYTES = 256 * 1024 * 1024

/** A file of this many is imported within a heap of 2 GB. */
export const DEFAULT_MAX_ITEMS = 500_000

export const IMPORT_FORMATS = ['letta', 'mcp', 'mem0', 'markdown', 'json', 'factweave', 'chatgpt', 'claude'] as const
export type ImportFormat = (typeof IMPORT_FORMATS)[number]

/** A file's text or bytes, or a `File`. In Node, a `file:` URL names a file, or the folder of an unpacked export. */
export type ImportContent = Uint8Array | string | Blob | URL

/** `timeoutMs` bounds each wait for the storage or the server, 60 s by default. */
export interface ImportOptions extends WaitOptions {
  /** The file's name. It helps to tell the format, and is the path of a Markdown document. */
  name?: string | undefined
  /** Default: detected. */
  format?: ImportFormat | undefined
  /** Check the file and count, but write nothing. */
  dryRun?: boolean | undefined
  /** Default: `inferred` for MCP and Mem0, `observed` for the rest. An export keeps its own. */
  source?: Source | undefined
  /** Whose memories to take from a Mem0 list that holds several users'. */
  user?: string | undefined
  /** Let an export's erase and prune records delete what the memory holds now. */
  allowErasure?: boolean | undefined
  /** Refuse an export with new records of any other actor. Give it where the memory's token may not relay. */
  onlyActor?: string | undefined
  /**
   * The most facts, messages, lines of text or records to take. JSON may have 20 values for each.
   * Default: 500,000, or for a factweave export, what the heap has room for.
   */
  maxItems?: number | undefined
  /** In items, or for a ChatGPT or Claude export, in bytes. */
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined
}

export interface ImportSummary {
  readonly format: ImportFormat
  readonly dryRun: boolean
  /** The distinct things in the file, by kind: `{ entities: 3, relations: 2 }`. */
  readonly found: Readonly<Record<string, number>>
  /** How many of them were new here, and how many were not. */
  readonly added: number
  readonly unchanged: number
  readonly warnings: readonly string[]
}

/** The part of a summary that comes of writing. */
export type Outcome = Omit<ImportSummary, 'format' | 'dryRun'>
