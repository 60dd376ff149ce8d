import { fail, getOrAdd, type Ledger, type WaitOptions, within } from '../../core/index.js'
import { Cipher } from '../journal/cipher.js'
import { sealedLayer } from '../journal/layers.js'
import { switchboardOf } from '../live/switchboard.js'
import type { ThreadState } from './thread-state.js'

const WAIT_MS = 10_000

const ofLocalMemories = new WeakMap<Ledger, Cipher>()

async function fetchCipher({ replica }: ThreadState, { signal, timeoutMs = WAIT_MS }: WaitOptions): Promise<Cipher> {
  const { link, ledger } = replica
  if (!link.line) return getOrAdd(ofLocalMemories, ledger, () => new Cipher())
  const board = switchboardOf(replica)
  if (!board.isOnline) await link.sync({ signal, timeoutMs })
  if (!board.isOnline) fail('unsupported_version', 'Private context needs a later server than this one. Upgrade it.')
  const { secret } = await within('the server', board.request({ op: 'secret' }), { signal, timeoutMs })
  return new Cipher(secret ?? fail('malformed', 'The server gave no key for private context.'))
}

export const hasLockedLayer = ({ layers }: ThreadState): boolean => layers.some((one) => one.isPrivate && !one.cipher)

/** Only a caller that brings private context of its own gets to read what the journal holds of it. */
export async function unlock(thread: ThreadState, options: WaitOptions): Promise<void> {
  const cipher = thread.cipher ?? (await fetchCipher(thread, options))
  thread.cipher = cipher
  thread.layers = thread.layers.map((layer) => (layer.isPrivate && !layer.cipher ? sealedLayer(layer, cipher) : layer))
}
