import { erasersOf, type Ledger, type Replica, type Source, subjects } from '../../../core/index.js'
import { detailsOf, Grafts, setInfo } from '../../../prompt/index.js'
import { TOKEN } from '../plan.js'
import { type ChatMessage, type FlatChat, messageIdOf } from './flatten.js'

const TITLE_LENGTH = 1024

/** To erase the whole space is to start afresh, so only an erasure of the thread by its name counts. */
function erasedAt(ledger: Ledger, thread: string): number {
  const ofAll = new Set(ledger.erasuresAbout([]))
  const markers = ledger.erasuresAbout([subjects.thread(thread)]).filter((marker) => !ofAll.has(marker))
  return markers.reduce((last, { saidAt }) => Math.max(last, saidAt), -Infinity)
}

export interface Written {
  added: number
  unchanged: number
  erased: number
}

/** Adds the messages that the thread lacks. The replica must hold all that the memory has of the thread. */
export function writeChat(replica: Replica, chat: FlatChat, source: Source, counts: Written): void {
  const { ledger } = replica
  const { thread, title, archived, pinned } = chat
  const grafts = new Grafts(replica, thread)
  const threadErasedAt = erasedAt(ledger, thread)
  let isNew = grafts.isEmpty
  /** For each message, its id, or if it was erased, that of the nearest one above it. */
  const ids = new Map<ChatMessage, string | undefined>()
  for (const message of chat.messages) {
    const { key, role, text, saidAt, parent, below } = message
    const id = messageIdOf(thread, key)
    const after = parent ? ids.get(parent) : below && messageIdOf(thread, below)
    ids.set(message, id)
    if (grafts.has(id)) counts.unchanged++
    else if ((saidAt ?? 0) <= threadErasedAt || erasersOf(ledger, { id, threads: [thread] }).length) {
      ids.set(message, after)
      counts.erased++
    } else {
      // What was said here since the last import is no rival, so it stays in view.
      grafts.add({ id, role, content: text }, { after, isRival: (other) => other.startsWith(TOKEN), saidAt, source })
      counts.added++
      // The info is written once, so that what the user changes here stands.
      if (isNew && !Object.keys(detailsOf(ledger, thread)).length) {
        const info = {
          title: title?.trim().slice(0, TITLE_LENGTH),
          archived: archived || undefined,
          pinned: pinned || undefined,
        }
        setInfo(replica, thread, info, { madeFrom: [id] })
      }
      isNew = false
    }
  }
}
