export { type Pack, type PackOptions, pack } from './pack.js'
