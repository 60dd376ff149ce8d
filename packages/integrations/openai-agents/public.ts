export { type SessionOptions, type ThreadSession, threadSession } from './session.js'
