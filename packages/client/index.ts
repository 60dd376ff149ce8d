export { reload } from './device.js'
export { linkOf } from './device-link.js'
export * from './public.js'
