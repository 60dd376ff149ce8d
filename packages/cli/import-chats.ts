// `factweave import` of conversations. A device holds all that is in its folder, so this writes past the device.
import { existsSync } from 'node:fs'
import {
  closing,
  createMemory,
  encodeChecked,
  type FactweaveError,
  type Memory,
  Replica,
  replicaOf,
} from '../core/index.js'
import type { ChatExport } from '../integrations/transfer/chats/find-chats.js'
import { type Deliver, deliverToMemory, importChats } from '../integrations/transfer/chats/import-chats.js'
import type { ImportOptions, ImportSummary } from '../integrations/transfer/summary.js'
import { fileStorage } from '../storage/file.js'
import { exchange, withDevice } from './device.js'
import type { DeviceFlags } from './device-flags.js'

/** Lends what a device that is closed had read, as a memory with no storage and no server. */
function withRecordsOf<T>(closed: Memory, work: (memory: Memory) => Promise<T>): Promise<T> {
  return withDevice({ space: closed.space, timeout: 0 }, (empty) =>
    work(createMemory(new Replica({ ...replicaOf(closed).options, link: replicaOf(empty).link }))),
  )
}

/** `away` is set if the conversations are in the folder only, as the server did not answer. */
export async function importChatsAt(
  flags: DeviceFlags,
  chats: ChatExport,
  options: ImportOptions,
  blame: (error: unknown) => never,
): Promise<{ summary: ImportSummary; away?: FactweaveError | undefined }> {
  const { data, url, space } = flags
  const run = (memory: Memory, deliver?: Deliver) => importChats(memory, chats, options, deliver).catch(blame)
  const toServer = (deliver?: Deliver) =>
    withDevice(
      { ...flags, data: undefined },
      async (memory) => {
        await exchange(memory, flags)
        return run(memory, deliver)
      },
      'on-demand',
    )
  // Opening a folder would create it.
  if (data === undefined || (options.dryRun && !existsSync(data))) return { summary: await toServer() }

  let away: FactweaveError | undefined
  // The device is closed before anything is written, or it would read all of that in.
  const held: Memory | undefined = await withDevice(flags, async (memory) => {
    await exchange(memory, flags).catch((error) => {
      if (options.dryRun || error.code !== 'timeout') throw error
      away = error
    })
    return url && !away ? undefined : memory
  })
  return closing(fileStorage(data).open(space, { changed() {}, damaged() {} }), async (folder) => {
    const deliver: Deliver = async (rehearsal, wait) => {
      const { written } = rehearsal
      if (!held) await deliverToMemory(rehearsal, wait)
      if (written.length) await folder.append(encodeChecked(written))
    }
    return { summary: await (held ? withRecordsOf(held, (memory) => run(memory, deliver)) : toServer(deliver)), away }
  })
}
