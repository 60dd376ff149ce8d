export * from './notes/public.js'
