import { randomUUID } from 'node:crypto'
import type { JSONWebKeySet, JWTPayload, JWTVerifyGetKey } from 'jose'
import { asError, checkSpelling, FactweaveError, fail, getOrAdd, isObject } from '../../core/index.js'
import { checkGrant, fitOf, type Grant } from './grant.js'
import { type Verify, verifierWith, verifierWithKeysAt } from './key-sets.js'

export type Secret = string | Uint8Array

export type TokenOptions = ({ secret: Secret } | { jwks: string | URL | { keys: object[] } }) & {
  /** If given, a token must name it. */
  issuer?: string | undefined
  audience?: string | undefined
}

export interface SignOptions {
  secret: Secret
  /** Default: the grant's `expiresAt`, or else one hour. */
  expiresInMs?: number | undefined
  issuer?: string | undefined
  audience?: string | undefined
}

/** The token is genuine, and no longer holds. */
export class EndedError extends FactweaveError {
  readonly #spaces: readonly string[]

  constructor(message: string, grant: Grant | undefined) {
    super('unauthorized', message)
    this.#spaces = grant?.spaces ?? []
  }

  opened(space: string): boolean {
    return fitOf(this.#spaces, space) > 0
  }
}

/** Unlike any other `unauthorized`, a new token may mend this. */
export class ExpiredError extends EndedError {
  constructor(grant: Grant | undefined) {
    super('The token has expired. Fetch another.', grant)
  }
}

/** The token is signed, and will hold soon. The caller is to come back with it. */
export class EarlyError extends FactweaveError {
  constructor() {
    super(
      'connection_failed',
      'The token is not valid yet, by its "nbf". Check the clocks of the issuer and the server.',
    )
  }
}

/** How far an issuer's clock may be ahead. Expiry gets no such leeway: the gate checks it to the millisecond. */
const LEEWAY_SECONDS = 60
/** A token that is earlier than this is refused, as nobody would wait for it. */
const WORTH_WAITING_SECONDS = 600
const LEAST_SECRET_BYTES = 32
const DEFAULT_LIFETIME_MS = 3_600_000
/** Faults of the key set or of the way to it, for which the token is not to blame. */
const KEY_SET_ERRORS = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID']

function keyOf(secret: Secret): Uint8Array {
  const key = typeof secret === 'string' ? new TextEncoder().encode(secret) : secret
  if (key?.length >= LEAST_SECRET_BYTES) return key
  return fail('invalid_argument', `The secret must have at least ${LEAST_SECRET_BYTES} bytes. Use a random one.`)
}

/** A JWT (HS256) that carries the grant. */
export async function signToken(grant: Grant, options: SignOptions): Promise<string> {
  const { actor, tokenId = randomUUID(), issuedAt = Date.now(), expiresAt, ...rights } = checkGrant(grant)
  const { expiresInMs, issuer: iss, audience: aud } = options
  if (expiresInMs !== undefined && !Number.isFinite(expiresInMs))
    fail('invalid_argument', 'expiresInMs must be a finite number.')
  const end = expiresInMs === undefined ? (expiresAt ?? issuedAt + DEFAULT_LIFETIME_MS) : issuedAt + expiresInMs
  const { SignJWT } = await import('jose/jwt/sign')
  // Fractions of a second tell a token issued just after a revocation from one issued just before.
  return new SignJWT({ sub: actor, jti: tokenId, iat: issuedAt / 1000, exp: end / 1000, iss, aud, factweave: rights })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(keyOf(options.secret))
}

function grantIn({ sub, jti, iat = 0, exp = 0, factweave }: JWTPayload): Grant {
  try {
    if (!isObject(factweave)) fail('unauthorized', 'It has no "factweave" claim.')
    const times = { issuedAt: Math.round(iat * 1000), expiresAt: Math.round(exp * 1000) }
    return checkGrant({ ...factweave, actor: sub, tokenId: jti, ...times })
  } catch (error) {
    return fail('unauthorized', `The token holds no grant. ${(error as Error).message}`)
  }
}

function grantIfAny(payload: JWTPayload): Grant | undefined {
  try {
    return grantIn(payload)
  } catch {
    return undefined
  }
}

/** Given the bytes, jose would import them anew for every token. */
function hmacKeys(secret: Uint8Array): JWTVerifyGetKey {
  const keys = new Map<string, Promise<CryptoKey>>()
  return ({ alg }) => {
    const algorithm = { name: 'HMAC', hash: alg.replace('HS', 'SHA-') }
    return getOrAdd(keys, alg, () =>
      crypto.subtle.importKey('raw', Uint8Array.from(secret), algorithm, false, ['verify']),
    )
  }
}

/** Checks the options at once, and loads just the parts of jose that it needs at the first token. */
export function tokenVerifier(options: TokenOptions, now: () => number): (token: string) => Promise<Grant> {
  checkSpelling(options, ['issuer', 'audience'])
  const { issuer, audience } = options
  const secret = 'secret' in options ? keyOf(options.secret) : undefined
  const jwks = 'jwks' in options ? options.jwks : undefined
  if (typeof jwks === 'string' ? !URL.canParse(jwks) : !secret && !(jwks instanceof URL) && !Array.isArray(jwks?.keys))
    fail('invalid_argument', 'auth.jwks must be a URL, or a key set with "keys".')
  let verifier: Promise<Verify> | undefined
  const load = async (): Promise<Verify> => {
    if (secret) return verifierWith(hmacKeys(secret))
    if (typeof jwks === 'string' || jwks instanceof URL) return verifierWithKeysAt(new URL(jwks))
    return verifierWith((await import('jose/jwks/local')).createLocalJWKSet(jwks as JSONWebKeySet))
  }

  return async (token) => {
    verifier ??= load()
    const [verify, errors] = await Promise.all([verifier, import('jose/errors')])
    const payload = await verify(token, {
      issuer,
      audience,
      algorithms: secret && ['HS256', 'HS384', 'HS512'],
      requiredClaims: ['sub', 'exp'],
      currentDate: new Date(now()),
      clockTolerance: LEEWAY_SECONDS,
    }).catch((cause) => {
      // jose checks the time last, after the signature, the issuer and the audience.
      if (cause instanceof errors.JWTExpired) throw new ExpiredError(grantIfAny(cause.payload))
      const isEarly =
        cause instanceof errors.JWTClaimValidationFailed && cause.claim === 'nbf' && cause.reason === 'check_failed'
      if (isEarly && Number(cause.payload.nbf) - now() / 1000 <= WORTH_WAITING_SECONDS) throw new EarlyError()
      if (cause instanceof errors.JOSEError && !KEY_SET_ERRORS.includes(cause.code))
        fail('unauthorized', `The token is not valid: ${cause.message}.`)
      throw asError(cause, 'connection_failed', 'The key set could not be fetched')
    })
    return grantIn(payload)
  }
}
