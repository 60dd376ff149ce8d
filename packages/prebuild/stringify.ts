const SURROGATES = /[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g
const isWellFormed = globalThis.JSON.stringify('\ud800').includes('\\')

/**
 * Stands in for `JSON.stringify` in the portable build. Older Hermes leaves a lone surrogate unescaped,
 * so a record could not be encoded, and hashes and prompts would differ from other engines'.
 */
export function wellFormedStringify(...parameters: Parameters<JSON['stringify']>): string {
  const text = globalThis.JSON.stringify(...parameters)
  if (isWellFormed) return text
  return text?.replace(SURROGATES, (found) => (found.length > 1 ? found : `\\u${found.charCodeAt(0).toString(16)}`))
}
