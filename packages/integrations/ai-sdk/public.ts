export { type CallOptions, type PreparedCall, prepareCall } from './prepare-call.js'
