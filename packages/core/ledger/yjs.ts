// All that the ledger takes from Yjs. The build puts a private copy behind this module: see prebuild/node.mjs.
export { ContentAny, createDeleteSetFromStructStore, createID, Doc, findIndexSS, GC, getState, Item } from 'yjs'
