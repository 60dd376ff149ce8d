import { FactweaveError, type Memory, type Schema, type Source } from '../core/index.js'
import { openMemory } from '../index.node.js'
import type { DeviceFlags } from './device-flags.js'

export type RemoteFlags = Pick<DeviceFlags, 'space' | 'token' | 'appVersion' | 'timeout'> & { url: string }

/** A memory with no storage that holds all that the server has. */
export async function openSynced(
  { url, space, token, appVersion, timeout }: RemoteFlags,
  options: { schema: Schema; session?: string; source?: Source },
): Promise<Memory> {
  const memory = await openMemory({ ...options, url, space, auth: token, appVersion, onError() {} })
  try {
    await memory.sync({ timeoutMs: timeout })
    return memory
  } catch (error) {
    const { lastError } = memory.status
    await memory.close()
    if (!(error instanceof FactweaveError && error.code === 'timeout')) throw error
    const message = `No answer from ${url} in ${timeout} ms. ${lastError?.message ?? ''}`.trim()
    throw new FactweaveError(lastError?.code ?? 'timeout', message)
  }
}
