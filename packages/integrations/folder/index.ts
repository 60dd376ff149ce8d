// What the CLI may use, beside the public API.
export { ownFolderIn } from './disk.js'
export * from './public.js'
