import './hermes-host.js'
import { scenario } from './scenario.js'

// ASCII only, so that the engine's output encoding plays no part.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

scenario().then(
  (result) => globalThis.print(JSON.stringify(result).replace(/[^ -~]/g, escaped)),
  (error) => globalThis.print(error.stack),
)
