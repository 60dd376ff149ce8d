import { type Found, getOrAdd, type Ledger, type StoredRecord } from '../../core/index.js'
import { breathe, type TextQuery } from '../indexing/tables.js'
import { MemoryRows } from '../store/memory-tables.js'
import { memoryPostings } from './memory-postings.js'
import { WordIndex } from './word-index.js'

const RECORDS_PER_SLICE = 100

const isMessage = ({ type }: StoredRecord) => type === 'message'

/** An index in memory, which follows a ledger. Its changes and its answers take turns. */
function follow(ledger: Ledger): (query: TextQuery) => Promise<Found> {
  const index = new WordIndex({ rows: new MemoryRows(), breathe }, memoryPostings())
  const cursor = ledger.cursor(true)
  let last: Promise<unknown> = Promise.resolve()
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = last.then(work)
    last = done.catch(() => {})
    return done
  }
  ledger.subscribe(({ removed }) => {
    if (removed.some(isMessage)) inTurn(() => index.remove(removed)).catch(ledger.report)
  })
  return (query) =>
    inTurn(async () => {
      const messages = cursor.advance()?.filter(isMessage) ?? ledger.recordsOf('message')
      for (let at = 0; at < messages.length; at += RECORDS_PER_SLICE) {
        await breathe()
        await index.add(messages.slice(at, at + RECORDS_PER_SLICE).filter(({ gone }) => !gone))
      }
      return index.find(query)
    })
}

const followers = new WeakMap<Ledger, ReturnType<typeof follow>>()

/** For a store that has no index, and whose spaces are held whole. The first search of a space builds one. */
export const findWordsIn = (ledger: Ledger, query: TextQuery): Promise<Found> =>
  getOrAdd(followers, ledger, () => follow(ledger))(query)
