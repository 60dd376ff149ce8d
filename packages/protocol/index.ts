export * from './close-reasons.js'
export * from './handoff.js'
export {
  decodeMessage,
  encodeMessage,
  type Hello,
  MAIN_DOCUMENT,
  MESSAGE_TYPES,
  type Message,
  PROTOCOL_VERSION,
  type Welcome,
} from './messages.js'
export * from './presence.js'
export * from './wire-limits.js'
