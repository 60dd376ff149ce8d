export { type BindOptions, bindDoc } from './bind-doc.js'
export type { SharedDoc } from './shared-doc.js'
