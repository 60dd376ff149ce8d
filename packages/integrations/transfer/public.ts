export { type ExportOptions, exportMemory } from './export-memory.js'
export { importMemory } from './import-memory.js'
export { importedKeys } from './plan.js'
export type { ImportContent, ImportFormat, ImportOptions, ImportSummary } from './summary.js'
