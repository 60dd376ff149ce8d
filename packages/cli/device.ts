import { existsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { linkOf } from '../client/index.js'
import {
  closing,
  createMemory,
  defineSchema,
  FactweaveError,
  fail,
  inferSchema,
  LOCAL,
  MERGED,
  type Memory,
  Replica,
  replicaOf,
} from '../core/index.js'
import { openMemory } from '../index.node.js'
import { fileStorage } from '../storage/file.js'
import type { DeviceFlags } from './device-flags.js'
import { loadSchema } from './load-schema.js'
import { inert, notify } from './output.js'

/** A server keeps its spaces in another layout, so its folder would pass for an empty memory. */
function checkFolder(data: string): void {
  if (existsSync(data) && !statSync(data).isDirectory())
    fail('invalid_argument', `--data ${data} is a file. Give a folder; \`factweave import\` reads a file into one.`)
  if (existsSync(join(data, 'factweave.db')))
    fail(
      'invalid_argument',
      `${data} is the data folder of \`factweave serve\`. Reach that server with --url, and leave out --data or give it another folder.`,
    )
}

/** Opens a space as an app would, and closes it after `work`. Without --schema, each key has the kind of its claims. */
export async function withDevice<T>(
  flags: DeviceFlags,
  work: (memory: Memory) => Promise<T>,
  history?: 'on-demand',
): Promise<T> {
  const { data, space, url, token } = flags
  if (data !== undefined) checkFolder(data)
  const schema = flags.schema ? await loadSchema(flags.schema) : undefined
  let warn: ((error: FactweaveError) => void) | undefined
  let early: FactweaveError | undefined
  const opened = await openMemory({
    schema: defineSchema({}),
    space,
    url,
    auth: token,
    appVersion: flags.appVersion,
    storage: data === undefined ? undefined : fileStorage(data),
    history,
    timeoutMs: Number.POSITIVE_INFINITY,
    onError(error) {
      if (warn) warn(error)
      else early ??= error
    },
  })
  return closing(opened, () => {
    const said = new Set<string>()
    warn = ({ message }) => said.has(message) || (said.add(message) && notify(`warning: ${inert(message)}`))
    const trouble = early ?? opened.status.lastError
    if (trouble && ['storage_failed', 'unsupported_version'].includes(trouble.code)) throw trouble
    if (trouble) warn(trouble)
    const { options, ledger } = replicaOf(opened)
    return work(createMemory(new Replica({ ...options, schema: schema ?? inferSchema(ledger) })))
  })
}

/** The one actor whose records the server takes from this connection, if it limits them. */
export function onlyActorOf(memory: Memory): string | undefined {
  const welcome = linkOf(memory).server?.welcome
  return welcome?.relay ? undefined : welcome?.actor || undefined
}

export function needPlace({ data, url }: DeviceFlags): void {
  if (data === undefined && !url) fail('invalid_argument', 'Say where the memory is: give --data, --url or both.')
}

/** Exchanges all records with the server, if there is one. The timeout starts again while records move. */
export async function exchange(memory: Memory, { url, timeout }: DeviceFlags, signal?: AbortSignal): Promise<void> {
  const progress = () => `${memory.status.unsent} ${replicaOf(memory).ledger.cursor().stamp}`
  for (let before = progress(); url; before = progress()) {
    try {
      return void (await memory.sync({ signal, timeoutMs: timeout }))
    } catch (error) {
      if (!(error instanceof FactweaveError) || error.code !== 'timeout') throw error
      if (progress() === before) fail('timeout', `${url} did not answer within ${timeout} ms.`)
    }
  }
}

/**
 * Notes the commits that this process adds from now on: once refused, they are no longer in the ledger to be found.
 * The result exchanges records, and fails unless the server took them all.
 */
export function trackDelivery(memory: Memory, flags: DeviceFlags): () => Promise<void> {
  if (!flags.url) return async () => {}
  const replica = replicaOf(memory)
  const ids: string[] = []
  replica.ledger.subscribe(({ commits, origin }) => {
    if (origin === LOCAL || origin === MERGED)
      for (const { records } of commits) if (records[0]) ids.push(records[0].commit)
  })
  return async () => {
    await exchange(memory, flags)
    for (const id of ids) await replica.receipt(id).synced({ timeoutMs: flags.timeout })
  }
}

/** For work that is done on this machine, whatever the server does. */
export function keptHere(error: unknown): never {
  if (!(error instanceof FactweaveError) || error.code !== 'timeout') throw error
  return fail(error.code, `${error.message} The changes are saved on this machine, and go to the server next time.`)
}
