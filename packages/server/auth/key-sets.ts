import { setTimeout as delay } from 'node:timers/promises'
import type { JWTPayload, JWTVerifyGetKey, JWTVerifyOptions } from 'jose'
import { fail } from '../../core/index.js'

/** Rejects with jose's own errors. */
export type Verify = (token: string, options: JWTVerifyOptions) => Promise<JWTPayload>

/** However many tokens fit no key, they cause at most one fetch in this time. */
const REFETCH_MS = 2000

export async function verifierWith(keys: JWTVerifyGetKey): Promise<Verify> {
  const [{ jwtVerify }, errors] = await Promise.all([import('jose/jwt/verify'), import('jose/errors')])
  return async (token, options) => {
    try {
      return (await jwtVerify(token, keys, options)).payload
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error
      // During a rotation, keys that have no ids stand side by side.
      for await (const key of error) {
        try {
          return (await jwtVerify(token, key, options)).payload
        } catch (cause) {
          if (!(cause instanceof errors.JWSSignatureVerificationFailed)) throw cause
        }
      }
      throw new errors.JWSSignatureVerificationFailed()
    }
  }
}

/** A token that fits no key waits for the next fetch of the set, and is judged by that: the keys may have rotated. */
export async function verifierWithKeysAt(url: URL): Promise<Verify> {
  const [{ createRemoteJWKSet }, errors] = await Promise.all([import('jose/jwks/remote'), import('jose/errors')])
  // Within its cool-down, jose refuses a new key without asking the issuer. So it is left only the routine fetches.
  const keys = createRemoteJWKSet(url, { cooldownDuration: Number.POSITIVE_INFINITY })
  const verify = await verifierWith(keys)
  let refetchedAt = Number.NEGATIVE_INFINITY
  let next: Promise<void> | undefined

  async function refetch(): Promise<void> {
    await delay(Math.max(0, refetchedAt + REFETCH_MS - performance.now()))
    // A fetch that is under way may have been answered before the keys changed.
    if (keys.reloading) await keys.reload().catch(() => {})
    next = undefined
    refetchedAt = performance.now()
    await keys.reload()
    if (!keys.jwks()?.keys.length) fail('connection_failed', 'The key set holds no keys.')
  }

  return (token, options) =>
    verify(token, options).catch(async (error) => {
      if (!(error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed))
        throw error
      next ??= refetch()
      await next
      return verify(token, options)
    })
}
