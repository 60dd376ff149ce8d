import { encodeUpdate, Ledger, seal, Writer } from '../../packages/core/index.js'
import { seeded } from './random.js'

/** One update in which each of `count` writers has added 1 to `steps`, as that many serverless calls would. */
export function manyWriters(count: number, seed = 1): Uint8Array {
  const random = seeded(seed)
  const ledger = new Ledger(() => {})
  const claim = { t: 'claim', k: 'steps', op: 'increment', v: 1, src: 2 }
  const commits = Array.from({ length: count }, (_, index) =>
    new Writer({ actor: 'user' }, random).write(ledger, 1_700_000_000_000 + index, [claim]),
  )
  return encodeUpdate(commits.flat())
}

/** Stores them as version 0.1 would have: with no baseline. */
export const storeManyWriters = (store, count: number, space = 'u1') =>
  store.write(space, 0, () => ({ update: seal(manyWriters(count)) }))
