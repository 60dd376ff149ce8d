export { fileKeys } from '../files.js'
export type { FolderEvent } from './reconciler.js'
export { skillsBlock } from './skills.js'
export { type FolderOptions, syncFolder } from './sync-folder.js'
