export type { Note } from '../../core/index.js'
export type { Consolidate } from './consolidate-note.js'
export { type Consolidator, type ConsolidatorOptions, startConsolidator } from './consolidator.js'
export { type NoteOptions, type NoteReceipt, note, notes } from './note.js'
