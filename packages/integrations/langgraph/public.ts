export { FactweaveStore, type StoreOptions, storeKeys } from './store.js'
