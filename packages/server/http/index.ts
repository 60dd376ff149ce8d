export { createHttpHandler, type HttpOptions, isOurPath } from './handler.js'
