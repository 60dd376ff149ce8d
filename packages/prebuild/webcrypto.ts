// Stands in for lib0/webcrypto in the portable build, as Hermes has no crypto. Yjs draws only client ids and GUIDs from it.
import { systemRandom } from '../core/format/ids.js'

export function getRandomValues(values: Uint32Array): Uint32Array {
  for (let index = 0; index < values.length; index++) values[index] = systemRandom() * 2 ** 32
  return values
}
