import { CONSOLIDATED, type Cursor, type Ledger, NOTE, type Note, type Pin, pendingNotes } from '../../core/index.js'
import type { CountTokens } from '../render/tokens.js'
import { lineOfNote } from './blocks.js'
import { tokensOf } from './journal.js'
import type { Line } from './pieces.js'

const tails = new WeakMap<Ledger, { cursor: Cursor; notes: { note: Note; line: Line }[] }>()

/** Kept until a note comes or goes, so that each line is rendered and counted once. */
function tailOf(view: Pin) {
  const { ledger } = view.replica
  let tail = tails.get(ledger)
  if (!tail?.cursor.advance()?.every(({ type }) => type !== NOTE && type !== CONSOLIDATED)) {
    tail = { cursor: ledger.cursor(), notes: pendingNotes(view).map((note) => ({ note, line: lineOfNote(note) })) }
    tails.set(ledger, tail)
  }
  return tail.notes
}

/** Of a current view: the newest pending notes that fit the room, and apart from them those of the demanded commits. */
export function notesOf(view: Pin, room: number, count: CountTokens, commits: readonly string[]) {
  const fitting: Line[] = []
  const demanded: Line[] = []
  let left = room
  for (const { note, line } of [...tailOf(view)].reverse()) {
    const tokens = tokensOf([line], count)
    if (commits.includes(note.commit)) demanded.push(line)
    else if (tokens <= left) {
      left -= tokens
      fitting.push(line)
    }
  }
  return { fitting: fitting.reverse(), demanded: demanded.reverse() }
}
