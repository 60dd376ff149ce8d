// What the other folders may use. Only public.ts decides what is public.
export { Hub } from './hub.js'
export * from './public.js'
export { databaseIn } from './store/sqlite-store.js'
