import type { StoredRecord } from '../../core/index.js'
import { parsed, piecesIn } from './entries.js'
import { INDEX_FORMAT } from './state.js'
import type { Tables } from './tables.js'

const ENTRIES_AT_ONCE = 32

/** A damaged entry must not keep its space from being deleted. */
function recordsIn(space: string, data: Uint8Array): StoredRecord[] {
  try {
    return piecesIn(space, data).flatMap(({ records }) => records.map((record) => parsed(space, record)))
  } catch {
    return []
  }
}

/**
 * Takes all of a space's messages out of a full-text index that can find their tokens only by their text. Tokens that
 * it cannot find mean nothing once the space's salt has gone.
 */
export async function removeWords({ space, head, log, text }: Tables): Promise<void> {
  if (!head.state || JSON.parse(head.state).format !== INDEX_FORMAT) return
  for (let seq = 0; ; ) {
    const last = (await log.sizes(seq, ENTRIES_AT_ONCE)).at(-1)?.[0]
    if (last === undefined) return
    for (const [, data] of await log.between(seq, last)) await text.remove(recordsIn(space, data))
    seq = last
  }
}
