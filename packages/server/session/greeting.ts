import { type Abridged, endsOf, type Ledger, type Vector } from '../../core/index.js'

export interface Greeting extends Abridged {
  /** What the client holds, if its hello stands for its request. */
  readonly request?: Vector | undefined
}

const EMPTY: Vector = new Map()

/** What a welcome says that the server has. A client reads it only in the first, as later ones just renew its token. */
export function greeting(ledger: Ledger, held: Abridged | undefined, isRenewal: boolean): Greeting {
  if (isRenewal) return { vector: EMPTY }
  const base = held && ledger.expand({ baseline: held.baseline, vector: EMPTY })
  if (!base) return { vector: ledger.vector() }
  return { baseline: held.baseline, vector: endsOf(ledger.between(base)), request: ledger.expand(held) }
}
