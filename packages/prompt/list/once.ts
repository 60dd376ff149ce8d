import { hashText, isId, isObject, REQUESTS_FIELD, type Receipt } from '../../core/index.js'
import { stateOfHandle } from '../turn/thread-state.js'
import { fieldOf, setField } from './info.js'

/** A retry follows its first try within seconds. Each page of the list of threads carries these. */
const MOST_REMEMBERED = 16

/**
 * Runs `act`, unless one of the thread's latest acts had this key. Returns the receipt of the one that ran.
 * The key goes in a field of the thread's info, so it adds nothing to what every device holds. It is written in the
 * same task as what `act` wrote, so both reach the disk together.
 */
export function once(handle: object, key: string | undefined, act: () => Receipt): Receipt {
  if (key === undefined) return act()
  const { id, replica } = stateOfHandle(handle)
  const token = hashText(key).slice(0, 16)
  const stored = fieldOf(replica.ledger, id, REQUESTS_FIELD)?.to
  const done = (Array.isArray(stored) ? stored : []).filter(isObject)
  const first = done.find((one) => one.token === token)
  if (isId(first?.commit)) return replica.receipt(first.commit)
  const receipt = act()
  setField(replica, id, REQUESTS_FIELD, [...done, { token, commit: receipt.id }].slice(-MOST_REMEMBERED))
  return receipt
}
