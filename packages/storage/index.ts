// Node only: what other folders need to keep files of their own.
export { ifMissing, makeFolder, replaceFile, syncFolder } from './files/durable.js'
export { withLock } from './files/lock.js'
