export { reload } from './device.js'
export { DeviceLink, linkOf } from './device-link.js'
export * from './public.js'
