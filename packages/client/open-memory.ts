import { createMemory, type Memory, Replica, type Schema } from '../core/index.js'
import { DeviceLink } from './device-link.js'
import { checkOptions, type OpenOptions } from './options.js'
import { type Platform, systemPlatform } from './platform.js'

/** Opens a space on this device. Resolves once what the device holds is loaded, and never waits for the network. */
export function openMemory<S extends Schema>(options: OpenOptions<S>): Promise<Memory<S>> {
  return openMemoryOn(systemPlatform, options)
}

export async function openMemoryOn<S extends Schema>(platform: Platform, options: OpenOptions<S>): Promise<Memory<S>> {
  checkOptions(options)
  const { schema, space, source, session, now } = options
  const link = new DeviceLink(options, platform)
  try {
    const { ledger, writer } = link
    const memory = createMemory<S>(new Replica({ space, schema, ledger, writer, link, source, session, now }))
    await link.open()
    return memory
  } catch (error) {
    link.close()
    throw error
  }
}
