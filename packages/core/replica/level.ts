// On a server each actor reads a space through an overlay. What is costly to make from it, and holds no place in the
// order of arrival, is made once for all of them: from the ledger underneath, whenever that has the same records.

import { KeySpace } from './key-space.js'
import { Pin } from './pin.js'
import { Replica } from './replica.js'

export function levelReplica(replica: Replica): Replica {
  const ledger = replica.ledger.level()
  return ledger === replica.ledger ? replica : new Replica({ ...replica.options, ledger })
}

/** For a view of the present, one with the same claims. */
export function levelView(view: Pin): Pin {
  const ledger = view.ledger.level('claim')
  if (ledger === view.ledger) return view
  const { size, tombstones } = ledger
  return new Pin(new KeySpace({ ...view.replica.options, ledger }), {
    size,
    tombstones,
    asOf: view.asOf,
    knownAt: undefined,
  })
}
