export { reload } from './device.js'
export * from './public.js'
