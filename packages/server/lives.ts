import { createHmac, timingSafeEqual } from 'node:crypto'
import { asError, fail } from '../core/index.js'
import { type Hello, UPGRADE } from '../protocol/index.js'
import type { Grant } from './auth/grant.js'
import { EndedError } from './auth/tokens.js'
import type { Clock } from './clock.js'
import { deletedError, isDeleted } from './store/marks.js'
import type { Deletions, Standing, Store } from './store/store.js'

/** What a device says of the records that it holds. The first release says none of it. */
export interface Past extends Pick<Hello, 'life' | 'ticket'> {
  /** For one that has never been let in: when its oldest record was written, by the server's clock. */
  since?: number | undefined
}

/** The hello was made between the two times. The device's own clock counts as far as it agrees with that. */
export function pastIn({ life, ticket, oldestAt = 0, ageMs }: Hello, openedAt: number, heardAt: number): Past {
  if (ageMs === undefined) return { life, ticket }
  return { life, ticket, since: ageMs ? Math.min(Math.max(oldestAt, openedAt - ageMs), heardAt - ageMs) : Infinity }
}

const NEVER_DELETED: Standing = { life: 0, at: 0, salts: [] }

const ticketFor = (salt: string, space: string, life: number) =>
  createHmac('sha256', salt).update(`ticket\n${life}\n${space}`).digest('base64url').slice(0, 22)

function holdsTicket(space: string, { salts }: Standing, { ticket = '', life = 0 }: Past): boolean {
  const given = Buffer.from(ticket)
  const genuine = salts.map((salt) => Buffer.from(ticketFor(salt, space, life)))
  return genuine.some((one) => one.length === given.length && timingSafeEqual(one, given))
}

function checkToken({ life, at }: Standing, grant: Grant | undefined): void {
  if (life && grant?.issuedAt !== undefined && grant.issuedAt <= at)
    fail('unauthorized', 'The token was issued before the space was last deleted. Fetch another.')
}

function storeFailed(cause: unknown): never {
  throw asError(cause, 'storage_failed', 'The store failed')
}

/**
 * A space's life ends when it is deleted, and another begins if it is reopened. This decides who belongs to the present
 * one, and who may learn that theirs has ended. The store, not this, is what stops a late write.
 */
export class Lives {
  private readonly store: Store
  private readonly clock: Clock

  constructor(store: Store, clock: Clock) {
    this.store = store
    this.clock = clock
  }

  async standing(space: string): Promise<Standing> {
    return (await this.store.deletions?.find(space).catch(storeFailed)) ?? NEVER_DELETED
  }

  /** Whether work on the space failed because of that. False if the store cannot say. */
  isDeleted(space: string): Promise<boolean> {
    return this.standing(space).then(
      ({ life }) => isDeleted(life),
      () => false,
    )
  }

  /** For a caller that holds no records. Resolves to the present life. */
  async admit(space: string, grant: Grant | undefined): Promise<number> {
    const standing = await this.standing(space)
    if (isDeleted(standing.life)) throw deletedError()
    checkToken(standing, grant)
    return standing.life
  }

  /** A deletion takes the space's revocations with it, so a token from before it may finish it, but not start another. */
  async admitDeleter(space: string, grant: Grant | undefined): Promise<void> {
    const standing = await this.standing(space)
    if (!isDeleted(standing.life)) checkToken(standing, grant)
  }

  /** Nor may such a token reopen it. */
  async admitReopener(space: string, grant: Grant | undefined): Promise<void> {
    checkToken(await this.standing(space), grant)
  }

  /** For a device whose token holds. Resolves to what its welcome is to say. */
  async admitDevice(space: string, grant: Grant | undefined, past: Past): Promise<{ life: number; ticket?: string }> {
    const standing = await this.standing(space)
    const { life, salts } = standing
    if (this.hasEnded(standing, past)) throw deletedError()
    if ((past.life ?? 0) > life)
      fail('forbidden', 'The server does not know that this space was reopened. Delete and reopen it there.')
    if (life && past.life === undefined && past.since === undefined)
      fail('upgrade_required', `${UPGRADE} This space was reopened, and the client cannot say if its data is older.`)
    checkToken(standing, grant)
    return salts[0] ? { life, ticket: ticketFor(salts[0], space, life) } : { life }
  }

  /**
   * For a device that is being turned away. It learns that its life has ended only if it shows that it belonged: by a
   * ticket, or by a token for this space that has expired or was revoked.
   */
  async explain(space: string, refusal: unknown, past: Past): Promise<never> {
    const hadToken = refusal instanceof EndedError && refusal.opened(space)
    if (!hadToken && !past.ticket) throw refusal
    const standing = await this.standing(space)
    throw (hadToken || holdsTicket(space, standing, past)) && this.hasEnded(standing, past) ? deletedError() : refusal
  }

  async delete(space: string, marked: () => void): Promise<void> {
    await this.deletions.delete(space, this.clock.now(), marked).catch(storeFailed)
  }

  async reopen(space: string): Promise<boolean> {
    return this.deletions.reopen(space).catch(storeFailed)
  }

  private get deletions(): Deletions {
    const advice = 'Use a built-in store. If yours wraps one, give it `deletions: inner.deletions`.'
    return (
      this.store.deletions ??
      fail('invalid_argument', `This store cannot delete spaces, so nothing was changed. ${advice}`)
    )
  }

  private hasEnded({ life, at }: Standing, past: Past): boolean {
    if (past.life !== undefined) return past.life < life
    return isDeleted(life) || (life > 0 && past.since !== undefined && past.since <= at)
  }
}
