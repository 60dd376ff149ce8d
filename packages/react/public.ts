'use client'

export { type MatchingEntry, useConflicts, useFact, useFacts } from './facts.js'
export { usePresence } from './presence.js'
export { useStatus } from './status.js'
export { type ThreadView, type UseThreadOptions, useMessages, useThread } from './thread.js'
export { type ThreadList, useThreads } from './thread-list.js'
export { type Opened, useMemory } from './use-memory.js'
