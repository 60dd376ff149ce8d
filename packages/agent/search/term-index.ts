import { Entry, type Item } from './entry.js'
import { Streams } from './streams.js'
import { isWeak, termsOf } from './terms.js'

/** The name in "Mira: text" or "[10:02] Mira Chen: text". */
export const SPEAKER = /^(?:\[[^\]\n]{1,60}\] ?)?(\p{L}[\p{L}.'-]{0,24}(?: \p{L}[\p{L}.'-]{0,24}){0,2})(?::\s|：)/u
const QUESTION = /[?？؟](?!\w)/

/**
 * An inverted index whose every statistic is a whole number, so that it depends on what it holds and
 * not on the order of additions and removals. A removal leaves nothing behind.
 */
export class TermIndex {
  /** For each term, how often each entry has it. */
  readonly postings = new Map<string, Map<Entry, number>>()
  readonly entries = new Set<Entry>()
  totalLength = 0
  private readonly streams = new Streams()

  add(item: Item, known?: Map<string, string>): Entry {
    const entry = new Entry(item)
    for (const term of termsOf(item.words, known)) {
      let posting = this.postings.get(term)
      if (!posting) {
        posting = new Map()
        this.postings.set(term, posting)
      }
      posting.set(entry, (posting.get(entry) ?? 0) + 1)
      if (!isWeak(term)) entry.length++
    }
    if (item.remark) {
      const name = SPEAKER.exec(item.found.text)?.[1]
      entry.speaker = name === undefined ? undefined : termsOf(name, known)
      entry.asks = QUESTION.test(item.found.text)
    }
    this.totalLength += entry.length
    this.entries.add(entry)
    this.streams.add(entry)
    return entry
  }

  remove(entry: Entry, known?: Map<string, string>): void {
    for (const term of termsOf(entry.item.words, known)) {
      const posting = this.postings.get(term)
      if (posting?.delete(entry) && !posting.size) this.postings.delete(term)
    }
    this.totalLength -= entry.length
    this.entries.delete(entry)
    this.streams.remove(entry)
    entry.isRemoved = true
  }
}
