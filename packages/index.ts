export * from './client/public.js'
export * from './core/public.js'
