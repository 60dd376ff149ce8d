import {
  type AnyMemory,
  type Commit,
  defineSchema,
  FactweaveError,
  fail,
  fetchFound,
  mayElide,
  orderOf,
  QUERY_LIMIT,
  quote,
  type Replica,
  replicaOf,
  type StoredRecord,
  THREAD_INFO,
  type WaitOptions,
} from '../../../core/index.js'
import { JOURNAL, MESSAGE } from '../../../prompt/index.js'
import { Rehearsal } from '../rehearsal.js'
import type { ImportOptions, ImportSummary } from '../summary.js'
import type { ChatExport } from './find-chats.js'
import type { FlatChat } from './flatten.js'
import { Omissions } from './omissions.js'
import { readChats } from './read-chats.js'
import { type Written, writeChat } from './write-chat.js'

/** Stores what has been written in a rehearsal. */
export type Deliver = (rehearsal: Rehearsal, wait: WaitOptions) => Promise<unknown>

const MOST_BYTES = 16 * 1024 ** 3
/** A batch ends at this many characters, counting a message's fields as 500, or this many conversations. */
const BATCH = { length: 1_000_000, perMessage: 500, chats: 500 }
/** A memory that takes history on demand lets go of what the import brought it, once it holds this many characters. */
const MOST_HELD = 4_000_000
const QUESTIONS_AT_ONCE = 8
/** Checking a file takes about this share of an import's time. */
const CHECK_SHARE = 0.1
const TYPES = [MESSAGE, JOURNAL]

const recordsOf = ({ ledger }: Replica, thread: string) =>
  [...TYPES, THREAD_INFO].flatMap((type) => ledger.records(type, thread))

/** Has the memory hold all that its server has of these threads. */
async function fetchThreads(target: Replica, threads: readonly string[], wait: WaitOptions): Promise<void> {
  if (!target.link.isPartial) return
  const { ids } = await fetchFound(target, { of: 'threads', only: threads, count: QUERY_LIMIT }, wait)
  const left = [...new Set(ids.flatMap((id) => target.ledger.get(id)?.topic ?? []))]
  const work = async () => {
    for (let topic = left.pop(); topic !== undefined; topic = left.pop()) {
      for (let before: number | undefined, more = true; more; ) {
        const query = { of: 'topic', topic, types: TYPES, before, count: QUERY_LIMIT } as const
        const page = await fetchFound(target, query, { ...wait, isCold: true })
        const records = page.ids.flatMap((id) => target.ledger.get(id) ?? [])
        before = records.reduce((least, record) => Math.min(least, orderOf(record)), Infinity)
        more = page.more && records.length > 0
      }
    }
  }
  await Promise.all(Array.from({ length: QUESTIONS_AT_ONCE }, work))
}

/** Only a server can take over what a memory lets go of, so such a memory waits for it. That also sets the pace. */
export const deliverToMemory: Deliver = async (rehearsal, wait) => {
  const { target } = rehearsal
  const commits: readonly Commit[] = await rehearsal.perform(wait)
  if (!target.link.isOnDemand || target.link.status.connection === 'local') return
  for (const { records } of [...commits].reverse()) if (records[0]) await target.receipt(records[0].commit).synced(wait)
}

/** Writes conversations a batch at a time, and holds on to none. */
class BatchWriter {
  readonly counts: Written = { added: 0, unchanged: 0, erased: 0 }
  stored = 0
  private readonly rehearsal: Rehearsal
  private readonly replica: Replica
  private readonly options: ImportOptions
  private readonly deliver: Deliver
  /** The threads that the export has more than once. */
  private readonly repeated: ReadonlySet<string>
  private readonly touched = new Set<string>()
  private chats: FlatChat[] = []
  private length = 0

  constructor(target: Replica, repeated: ReadonlySet<string>, options: ImportOptions, deliver: Deliver) {
    this.rehearsal = new Rehearsal(target, { hasHistory: false })
    this.replica = this.rehearsal.replica(defineSchema({}))
    this.repeated = repeated
    this.options = options
    this.deliver = deliver
  }

  async add(chat: FlatChat): Promise<void> {
    this.chats.push(chat)
    for (const { text } of chat.messages) this.length += text.length + BATCH.perMessage
    if (this.length >= BATCH.length || this.chats.length >= BATCH.chats) await this.flush()
  }

  async flush(): Promise<void> {
    const { rehearsal, replica, chats } = this
    const { source = 'observed', dryRun, signal, timeoutMs = 60_000 } = this.options
    const threads = chats.map(({ thread }) => thread)
    ;[this.chats, this.length] = [[], 0]
    if (!threads.length) return
    await fetchThreads(rehearsal.target, threads, { signal, timeoutMs })
    rehearsal.catchUp()
    rehearsal.borrow([...new Set(threads)].flatMap((thread) => recordsOf(rehearsal.target, thread)))
    for (const chat of chats) writeChat(replica, chat, source, this.counts)
    rehearsal.vet()
    if (!dryRun) await this.deliver(rehearsal, { signal, timeoutMs })
    if (!dryRun) this.stored = this.counts.added
    replica.ledger.unload(threads.flatMap((thread) => (this.repeated.has(thread) ? [] : recordsOf(replica, thread))))
    this.relieveTarget(threads)
  }

  /** A device unloads by itself only once it is idle. A memory in a server's process is that server's to unload. */
  private relieveTarget(threads: readonly string[]): void {
    const { target } = this.rehearsal
    const { ledger, link } = target
    if (!link.isOnDemand || ledger.shared !== ledger) return
    for (const thread of threads) this.touched.add(thread)
    if (ledger.held.length < MOST_HELD || link.status.connection !== 'connected' || link.status.unsent) return
    const records: StoredRecord[] = [...this.touched].flatMap((thread) => recordsOf(target, thread))
    ledger.unload(records.filter(mayElide))
    this.touched.clear()
  }
}

/** Pictures and recordings come by the thousand, so they are counted by their type. */
function kindOfFile(path: string): string {
  const name = path.split(/[/\\]/).pop() ?? ''
  return quote(/\.(json|html|zip)$/i.test(name) ? path : `*${/\.\w+$/.exec(name)?.[0] ?? ''}`)
}

/**
 * Reads the export twice: first to check all of it, so that a flaw changes nothing, and then to write it. If that is
 * interrupted, what was written stays, and the next import adds the rest.
 */
export async function importChats(
  memory: AnyMemory,
  { files, others }: ChatExport,
  options: ImportOptions,
  deliver: Deliver = deliverToMemory,
): Promise<ImportSummary> {
  const target = replicaOf(memory)
  const total = files.reduce((sum, { size }) => sum + size, 0)
  if (total > MOST_BYTES)
    fail('limit_exceeded', `The conversations take over ${MOST_BYTES} bytes. Import fewer files at once.`)
  let done = 0
  async function* pass(share: number, omissions: Omissions): AsyncIterable<FlatChat> {
    for (const file of files) {
      for await (const { bytes, chats } of readChats(file, omissions)) {
        if (options.signal?.aborted) fail('aborted', 'The import was stopped.')
        yield* chats
        done += bytes * share
        options.onProgress?.({ done: Math.min(Math.floor(done), total - 1), total })
        // Bytes that are in memory arrive with no pause, in which a socket could be served.
        await new Promise((resolve) => setTimeout(resolve))
      }
    }
  }

  const omissions = new Omissions()
  const [threads, repeated] = [new Set<string>(), new Set<string>()]
  let format: FlatChat['format'] | undefined
  for await (const chat of pass(CHECK_SHARE, omissions)) {
    format ??= chat.format
    ;(threads.has(chat.thread) ? repeated : threads).add(chat.thread)
  }

  const writer = new BatchWriter(target, repeated, options, deliver)
  try {
    for await (const chat of pass(1 - CHECK_SHARE, new Omissions())) await writer.add(chat)
    await writer.flush()
  } catch (error) {
    if (!(error instanceof FactweaveError) || !writer.stored) throw error
    const rest = `At least ${writer.stored} messages are stored. Import the file again to add the rest.`
    throw new FactweaveError(error.code, `${error.message} ${rest}`, { cause: error })
  }
  options.onProgress?.({ done: total, total })

  const { added, unchanged, erased } = writer.counts
  omissions.add('message', 'erased here', erased)
  for (const path of others) omissions.add('file', kindOfFile(path))
  return {
    format: format ?? (options.format === 'claude' ? 'claude' : 'chatgpt'),
    dryRun: !!options.dryRun,
    found: { conversations: threads.size, messages: added + unchanged + erased },
    added,
    unchanged,
    warnings: omissions.warnings,
  }
}
