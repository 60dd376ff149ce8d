import { faultyStore } from '../../../test/server/faulty-store.js'
import { storeContract } from '../../../test/server/store-contract.js'
import { memoryStore } from './memory-store.js'

storeContract('memory', () => {
  const store = faultyStore(memoryStore())
  return {
    open: store.reopen,
    breakWrites() {
      store.faults.write = 'lost'
      return () => {
        store.faults.write = undefined
      }
    },
  }
})
