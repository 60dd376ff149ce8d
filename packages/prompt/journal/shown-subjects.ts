import type { Cursor, Ledger } from '../../core/index.js'
import type { Transcript } from '../conversation/transcript.js'
import { piecesNamedBy } from './entry.js'
import { pieceOf, readLines } from './pieces.js'

/** Of a path's first `count` entries, the pieces that may add a subject. It holds ids only, so no erased text. */
const telling = new WeakMap<Transcript['entries'], { cursor: Cursor; count: number; roots: string[] }>()

/** The subjects of every line that the model was shown along a path. Most entries repeat them, and are read once. */
export function subjectsShown(ledger: Ledger, entries: Transcript['entries']): Set<string> {
  const last = telling.get(entries)
  const known = last && !last.cursor.isRevised ? last : { count: 0, roots: [] }
  const unread = entries.slice(known.count).flatMap(({ entry }) => piecesNamedBy(entry))
  const subjects = new Set<string>()
  const roots: string[] = []
  for (const root of new Set([...known.roots, ...unread])) {
    const { size } = subjects
    let isArriving = false
    // An erasure takes one line of a snapshot, and the model saw the others all the same.
    const lines = readLines(ledger, root, pieceOf, (id) => {
      isArriving ||= !ledger.has(id)
      return true
    })
    if (typeof lines !== 'string') for (const { about = [] } of lines) for (const one of about) subjects.add(one)
    if (isArriving || subjects.size > size) roots.push(root)
  }
  telling.set(entries, { cursor: ledger.cursor(), count: entries.length, roots })
  return subjects
}
