import { Entry, type Item } from './entry.js'
import { Posting } from './posting.js'
import { Streams } from './streams.js'
import { termsOf } from './terms.js'
import { indexTerms, isVariant } from './variants.js'

/** The name in "Mira: text" or "[10:02] Mira Chen: text". */
export const SPEAKER = /^(?:\[[^\]\n]{1,60}\] ?)?(\p{L}[\p{L}.'-]{0,24}(?: \p{L}[\p{L}.'-]{0,24}){0,2})(?::\s|：)/u
const QUESTION = /[?？؟](?!\w)/

/**
 * An inverted index whose every statistic is a whole number, so that it depends on what it holds and
 * not on the order of additions and removals. A removal leaves none of its words behind.
 */
export class TermIndex {
  readonly postings = new Map<string, Posting>()
  readonly entries = new Set<Entry>()
  totalLength = 0
  /** How many of the postings are of variants. With none, a query need not be stemmed in every language. */
  variantCount = 0
  private readonly streams = new Streams()

  add(item: Item, known?: Map<string, string>): Entry {
    const entry = new Entry(item)
    const { terms, length } = indexTerms(item.words, known)
    entry.length = length
    for (const term of terms) {
      const posting = this.postings.get(term)
      if (posting) posting.add(entry.slot)
      else {
        this.postings.set(term, new Posting(entry.slot))
        if (isVariant(term)) this.variantCount++
      }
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
    const uses = new Map<string, number>()
    for (const term of indexTerms(entry.item.words, known).terms) uses.set(term, (uses.get(term) ?? 0) + 1)
    entry.slot.entry = undefined
    for (const [term, times] of uses) {
      const posting = this.postings.get(term) as Posting
      posting.release(times)
      if (posting.size) continue
      this.postings.delete(term)
      if (isVariant(term)) this.variantCount--
    }
    this.totalLength -= entry.length
    this.entries.delete(entry)
    this.streams.remove(entry)
  }
}
