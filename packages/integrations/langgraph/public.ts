export { FactweaveStore, type FactweaveStoreOptions, storeKeys } from './store.js'
