export * from './close-reasons.js'
export * from './handoff.js'
export * from './messages.js'
export * from './wire-limits.js'
