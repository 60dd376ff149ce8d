export { type ObserveOptions, observe } from './observe.js'
export { recall } from './recall.js'
export type { RecallOptions } from './relevant.js'
