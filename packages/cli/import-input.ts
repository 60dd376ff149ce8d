import { createReadStream, createWriteStream, mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { pathToFileURL } from 'node:url'
import { fail } from '../core/index.js'
import { PIECE_BYTES } from '../integrations/transfer/byte-source.js'
import { startsChats } from '../integrations/transfer/chats/find-chats.js'
import { type ImportOptions, MOST_IMPORT_BYTES } from '../integrations/transfer/summary.js'

/** Conversations are read twice, so from a pipe, more than this waits in a temporary file. */
const MOST_IN_MEMORY = 32 * 1024 * 1024

async function spool(first: Buffer[], rest: AsyncIterable<Buffer>): Promise<URL> {
  const folder = mkdtempSync(join(tmpdir(), 'factweave-import-'))
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }))
  // A signal would end the process without that event.
  process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143))
  const path = join(folder, 'input')
  await pipeline(async function* () {
    yield* first.splice(0)
    yield* rest
  }, createWriteStream(path))
  return pathToFileURL(path)
}

/** What `factweave import` was given: the place of a file or a folder, or what came through a pipe. */
export async function inputAt(file: string, options: Pick<ImportOptions, 'format'>): Promise<Uint8Array | URL> {
  if (file !== '-') {
    const stats = statSync(file, { throwIfNoEntry: false }) ?? fail('not_found', `There is no file at ${file}.`)
    if (stats.isFile() || stats.isDirectory()) return pathToFileURL(file)
  }
  const stream = file === '-' ? process.stdin : createReadStream(file)
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of stream) {
    const wasSmall = bytes <= MOST_IN_MEMORY
    chunks.push(chunk)
    bytes += chunk.length
    if (wasSmall && bytes > MOST_IN_MEMORY && startsChats(Buffer.concat(chunks, PIECE_BYTES), options))
      return await spool(chunks, stream)
    // One chunk past the limit is enough for the importer to refuse it.
    if (bytes > MOST_IMPORT_BYTES) break
  }
  return Buffer.concat(chunks)
}
