import { fail, type Memory, quote, type Schema } from '../core/index.js'
import { Hub, memoryStore, type Store } from '../server/index.js'
import { openWithSchema } from '../server/peer/open-with-schema.js'
import { withDevice } from './device.js'
import { DEFAULT_SPACE, type DeviceFlags } from './device-flags.js'
import { loadSchema } from './load-schema.js'
import { notify } from './output.js'
import { openSynced } from './remote.js'
import { closing, isDeviceFolder, type Readable, readingPastDamage, type StoreFlags } from './stores.js'

export interface SourceFlags extends StoreFlags, Omit<DeviceFlags, 'data' | 'space'> {
  space?: string
}

/** Opens the named space, of a server, a device's folder or a store. With no name, it opens each of a store's in turn. */
export async function readSpaces(
  options: SourceFlags,
  history: 'all' | 'on-demand',
  read: (memory: Memory) => void,
): Promise<void> {
  const { space, url, timeout } = options
  if (url === undefined && isDeviceFolder(options)) {
    if (space === undefined)
      notify(`This is a device's folder. Showing its space "${DEFAULT_SPACE}"; --space names another.`)
    return withDevice({ ...options, space: space ?? DEFAULT_SPACE }, async (memory) => read(memory))
  }
  const declared = options.schema === undefined ? undefined : await loadSchema(options.schema)
  const readFrom = async (open: (schema: Schema) => Promise<Memory>) =>
    closing(await openWithSchema(declared, open), async (memory) => read(memory))
  if (url !== undefined) {
    const named = space ?? fail('invalid_argument', 'Name the space with --space.')
    return readFrom((schema) => openSynced({ ...options, url, space: named }, { schema }))
  }
  const done = new Set<string>()
  const leftIn = async (store: Readable) =>
    (space === undefined ? (await store.spaces()).sort() : [space]).filter((name) => !done.has(name))
  const readIn = (store: Store) =>
    closing(new Hub({ store, auth: false }), async (hub) => {
      for (const name of await leftIn(store)) {
        await readFrom((schema) => hub.open({ schema, space: name, history, timeoutMs: timeout }))
        done.add(name)
      }
    })
  await readingPastDamage(options, readIn, async (remains) => {
    for (const name of await leftIn(remains)) await readIn(await storeOf(remains, name))
  })
}

/** One space of a damaged store, in memory. */
async function storeOf(remains: Readable, space: string): Promise<Store> {
  const { seq, updates, isCutShort } = await remains.read(space, 0)
  if (isCutShort)
    fail('storage_failed', `The space ${quote(space)} is damaged. \`factweave backup\` keeps what is left of it.`)
  const store = memoryStore()
  await store.restore([{ space, seq, updates }])
  return store
}
