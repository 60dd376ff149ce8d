export { fileKeys } from '../files.js'
export { type MemoryToolHandlers, type MemoryToolOptions, memoryToolHandlers } from './handlers.js'
