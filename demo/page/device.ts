import { openMemory } from 'factweave'
import { openThread, type Thread } from 'factweave/prompt'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { type Companion, schema, THREAD } from '../shared/schema.js'

export const TITLES = { phone: 'Phone', browser: 'Browser' } as const

export type DeviceName = keyof typeof TITLES

export interface Device {
  readonly name: DeviceName
  readonly memory: Companion
  readonly thread: Thread<typeof schema>
  setOnline(isOnline: boolean): void
}

/** Where the browser allows no local storage, a switch holds for this tab alone. */
function withSwitches<T>(use: (switches: Storage) => T): T | undefined {
  try {
    return use(localStorage)
  } catch {
    return undefined
  }
}

/** A replica with an IndexedDB database of its own. */
export async function openDevice(name: DeviceName, space: string): Promise<Device> {
  const memory = await openMemory({
    schema,
    space,
    url: `ws://${location.host}/sync`,
    storage: indexedDbStorage({ prefix: name }),
    source: 'stated',
    actor: 'you',
    session: name,
  })

  // All tabs of a device share its switch, or one that stayed online would pass on the others' writes.
  const key = `offline:${name}:${space}`
  const apply = (isOnline: boolean) => (isOnline ? memory.connect() : memory.disconnect())
  if (withSwitches((switches) => switches.getItem(key))) apply(false)
  addEventListener('storage', (event) => event.key === key && apply(!event.newValue))

  return {
    name,
    memory,
    thread: openThread(memory, THREAD),
    setOnline(isOnline) {
      withSwitches((switches) => (isOnline ? switches.removeItem(key) : switches.setItem(key, 'yes')))
      apply(isOnline)
    },
  }
}
