import { asError, FactweaveError, fail, isName, isObject, pushTo } from '../../core/index.js'
import { NO_TOKEN } from '../../protocol/index.js'
import type { Clock } from '../clock.js'
import type { Credentials } from '../session/socket.js'
import type { Revocation, Store } from '../store/store.js'
import { checkGrant, fitOf, type Grant } from './grant.js'
import { EndedError, ExpiredError, type TokenOptions, tokenVerifier } from './tokens.js'

/** Returns nothing to turn the caller away. If it throws, the caller is told to try later. */
export type Authenticate = (credentials: Credentials) => Grant | undefined | Promise<Grant | undefined>

/** `false` lets anyone do anything, and is for loopback only. */
export type AuthOptions = false | TokenOptions | { authenticate: Authenticate }

export type RevokeTarget = Omit<Revocation, 'at'>

/** Turns credentials into grants, and knows which are revoked. */
export class Gate {
  readonly isOff: boolean
  readonly hasHook: boolean
  private readonly authenticate: Authenticate | undefined
  /** By the most telling field of each. */
  private revocations: Map<string, Revocation[]> | undefined
  private indexed: readonly Revocation[] | undefined
  private reading: Promise<void> = Promise.resolve()
  private nextReading: Promise<void> | undefined
  private readonly store: Store
  private readonly clock: Clock

  constructor(auth: AuthOptions, store: Store, clock: Clock) {
    this.store = store
    this.clock = clock
    this.isOff = auth === false
    this.hasHook = isObject(auth) && 'authenticate' in auth
    if (auth === false) return
    if (!isObject(auth) || ['secret', 'jwks', 'authenticate'].filter((name) => name in auth).length !== 1)
      fail('invalid_argument', 'auth must be { secret }, { jwks } or { authenticate }, or false for no auth.')
    if ('authenticate' in auth) this.authenticate = hookOf(auth.authenticate)
    else {
      const verify = tokenVerifier(auth, () => clock.now())
      this.authenticate = ({ token }) => (token ? verify(token) : fail('unauthorized', NO_TOKEN))
    }
  }

  /** Whether there are revocations to keep fresh. */
  get isInUse(): boolean {
    return !this.isOff && !!this.revocations
  }

  async authorize(credentials: Credentials): Promise<Grant | undefined> {
    if (!this.authenticate) return undefined
    const askedAt = this.clock.now()
    const given = await this.authenticate(credentials)
    if (!given) fail('unauthorized', 'The credentials were not accepted.')
    const grant = { ...given, issuedAt: given.issuedAt ?? askedAt }
    await this.admit(grant, credentials.space)
    return grant
  }

  /** `check`, once the revocations are known. */
  async admit(grant: Grant, space: string): Promise<void> {
    if (!this.revocations) await this.refresh()
    this.check(grant, space)
  }

  /** Throws unless the grant holds now, for this space. */
  check(grant: Grant, space: string): void {
    if (grant.expiresAt !== undefined && this.clock.now() >= grant.expiresAt) throw new ExpiredError(grant)
    if (this.isRevoked(grant, space)) throw new EndedError('The token was revoked.', grant)
    if (!fitOf(grant.spaces, space)) fail('forbidden', 'The grant does not cover this space.')
  }

  isRevoked({ tokenId, actor, issuedAt = this.clock.now() }: Grant, space: string): boolean {
    const applies = (revocation: Revocation) =>
      // A token's id names it alone, whatever the issuer's clock said.
      (revocation.tokenId === undefined ? issuedAt <= revocation.at : revocation.tokenId === tokenId) &&
      (revocation.actor ?? actor) === actor &&
      (revocation.space ?? space) === space
    return [tokenId ?? '', actor, space].some((name) => this.revocations?.get(name)?.some(applies))
  }

  async revoke({ tokenId, actor, space }: RevokeTarget): Promise<void> {
    const names = [tokenId, actor, space].filter((name) => name !== undefined)
    if (!names.length || !names.every(isName))
      fail('invalid_argument', 'Name a tokenId, an actor or a space to revoke.')
    await this.store.revoke({ tokenId, actor, space, at: this.clock.now() }).catch(storeFailed)
    await this.refresh()
  }

  /** Reads the revocations again. Calls that gather during one read share the next. */
  refresh(): Promise<void> {
    const read = async () => {
      this.nextReading = undefined
      const stored = await this.store.revocations().catch(storeFailed)
      if (stored === this.indexed) return
      this.indexed = stored
      const index = new Map<string, Revocation[]>()
      for (const revocation of stored)
        pushTo(index, revocation.tokenId ?? revocation.actor ?? revocation.space ?? '', revocation)
      this.revocations = index
    }
    if (!this.nextReading) this.reading = this.nextReading = this.reading.then(read, read)
    return this.nextReading
  }
}

function storeFailed(cause: unknown): never {
  throw asError(cause, 'storage_failed', 'The store failed')
}

function hookOf(hook: Authenticate): Authenticate {
  if (typeof hook !== 'function') fail('invalid_argument', 'auth.authenticate must be a function.')
  return async (credentials) => {
    try {
      const grant = await hook(credentials)
      return grant ? checkGrant(grant) : undefined
    } catch (cause) {
      if (cause instanceof FactweaveError && ['unauthorized', 'forbidden'].includes(cause.code)) throw cause
      // The hook's own message may quote the token, so it stays out of what is logged.
      const detail = cause instanceof FactweaveError ? ` ${cause.message}` : ''
      throw new FactweaveError('callback_failed', `The authenticate hook failed.${detail}`, { cause })
    }
  }
}
