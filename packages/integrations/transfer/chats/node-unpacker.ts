// Finds an export's conversations in a zip or a folder. Nothing is unpacked to disk.
import { createReadStream } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { crc32 } from 'node:zlib'
import yauzl from 'yauzl'
import { FactweaveError, fail, quote } from '../../../core/index.js'
import { PIECE_BYTES, type Seekable } from '../byte-source.js'
import { someOf } from '../plan.js'
import type { ChatExport, ChatFile, Unpacker } from './find-chats.js'

/** `conversations.json`, or one of `conversations-000.json` and on. */
const CONVERSATIONS = /(^|[/\\])conversations([-_ ]\(?\d+\)?)?\.json$/i
/** Claude's later exports are several zips, of which these hold the conversations. */
const ZIPPED_CONVERSATIONS = /(^|[/\\])conversations[^/\\]*\.zip$/i
/** Folders, and what an archiver or a file manager adds. */
const CLUTTER = /\/$|(^|[/\\])(__MACOSX|\.[^/\\])/
const MOST_FILES = 1_000_000

const byName = (a: ChatFile, b: ChatFile) => String(a.name).localeCompare(String(b.name), 'en', { numeric: true })

const fileAt = (path: string, size: number): Seekable => ({
  size,
  async *read(start = 0, end = size) {
    if (start < end) yield* createReadStream(path, { start, end: end - 1, highWaterMark: PIECE_BYTES })
  },
})

class ZipReader extends yauzl.RandomAccessReader {
  private readonly zip: Seekable

  constructor(zip: Seekable) {
    super()
    this.zip = zip
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return Readable.from(this.zip.read(start, end), { objectMode: false })
  }
}

function failZip(error: unknown): never {
  if (error instanceof FactweaveError) throw error
  const message = `The zip is damaged or cut short (${(error as Error).message}). Download it again.`
  throw new FactweaveError('malformed', message, { cause: error })
}

function fileIn(zip: yauzl.ZipFile, entry: yauzl.Entry): ChatFile {
  const name = entry.fileName
  if (!entry.canDecodeFileData())
    fail('malformed', `${quote(name)} is encrypted, or packed in a way that cannot be read. Unpack the zip first.`)
  return {
    name,
    size: entry.uncompressedSize,
    async *read() {
      let sum = 0
      try {
        for await (const piece of await zip.openReadStreamPromise(entry)) {
          sum = crc32(piece, sum)
          yield piece
        }
        if (sum !== entry.crc32) throw new Error('a checksum is wrong')
      } catch (error) {
        failZip(error)
      }
    },
  }
}

async function unzip(source: Seekable): Promise<ChatExport> {
  const [files, others]: [ChatFile[], string[]] = [[], []]
  try {
    const zip = await yauzl.fromRandomAccessReaderPromise(new ZipReader(source), source.size, { autoClose: false })
    if (zip.entryCount > MOST_FILES) fail('limit_exceeded', `The zip has over ${MOST_FILES} files.`)
    for await (const entry of zip.eachEntry()) {
      if (CLUTTER.test(entry.fileName)) continue
      if (CONVERSATIONS.test(entry.fileName)) files.push(fileIn(zip, entry))
      else others.push(entry.fileName)
    }
  } catch (error) {
    failZip(error)
  }
  if (!files.length)
    fail(
      'malformed',
      `The zip has no conversations.json, only ${someOf(others.slice(0, 6).map(quote)) || 'folders'}. Unpack it, and import the file inside.`,
    )
  return { files: files.sort(byName), others }
}

async function openFolder(folder: string): Promise<ChatExport> {
  const isOfChats = (name: string) => CONVERSATIONS.test(name) || ZIPPED_CONVERSATIONS.test(name)
  if (!(await readdir(folder)).some(isOfChats))
    fail(
      'invalid_argument',
      'It is a folder, and has no conversations.json. `factweave sync --once` brings in a folder of Markdown.',
    )
  const [files, others]: [ChatFile[], string[]] = [[], []]
  for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name)
    const name = relative(folder, path)
    if (entry.isDirectory() || CLUTTER.test(name)) continue
    const file = isOfChats(name) && fileAt(path, (await stat(path)).size)
    if (!file) others.push(name)
    else if (CONVERSATIONS.test(name)) files.push({ ...file, name })
    else {
      const inner = await unzip(file)
      for (const one of inner.files) files.push({ ...one, name: join(name, String(one.name)) })
      for (const other of inner.others) others.push(join(name, other))
    }
  }
  return { files: files.sort(byName), others }
}

export const nodeUnpacker: Unpacker = {
  unzip,
  async open(url) {
    if (url.protocol !== 'file:') fail('invalid_argument', 'Only a file: URL can be imported. Download the file first.')
    const path = fileURLToPath(url)
    const stats = await stat(path).catch((error) => {
      throw error.code === 'ENOENT' ? new FactweaveError('not_found', `There is no file at ${path}.`) : error
    })
    if (stats.isDirectory()) return openFolder(path)
    return stats.isFile() ? fileAt(path, stats.size) : fail('invalid_argument', `${path} is not a regular file.`)
  },
}
