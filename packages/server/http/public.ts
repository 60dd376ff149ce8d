export type { HttpOptions } from './handler.js'
