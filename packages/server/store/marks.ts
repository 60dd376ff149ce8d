// What the built-in stores share about the marks of deleted spaces.
import { createHash, randomBytes } from 'node:crypto'
import { FactweaveError } from '../../core/index.js'
import type { Deletions, Hint, Mark, Marks, SpaceLog, Standing, Store } from './store.js'

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex')

export const newSalt = (): string => randomBytes(16).toString('hex')

/** What is salted. It is safe in SQL, where PostgreSQL does the rest. */
export const digestOf = (space: string): string => sha256(JSON.stringify(space))

const hashOf = (salt: string, space: string) => sha256(salt + digestOf(space))

export const isDeleted = (life = 0): boolean => life % 2 === 1

/** It does not name the space, as it may end in a log. */
export const deletedError = (): FactweaveError => new FactweaveError('deleted', 'This space was deleted.')

export const deletionHint = (space: string): Hint => ({ type: 'space', space, seq: -1 })

export const isLater = (a: Omit<Mark, 'hash'>, b: Omit<Mark, 'hash'> | undefined): boolean =>
  !b || (a.life - b.life || a.at - b.at) > 0

export function standingOf(
  space: string,
  salts: readonly string[],
  markAt: (hash: string) => Omit<Mark, 'hash'> | undefined,
): Standing {
  let latest = { life: 0, at: 0 }
  for (const salt of salts) {
    const mark = markAt(hashOf(salt, space))
    if (mark && isLater(mark, latest)) latest = mark
  }
  return { life: latest.life, at: latest.at, salts }
}

/** Looks up the life of any space in a list of marks. */
export function livesIn({ salts, marks }: Marks): (space: string) => number {
  const byHash = new Map(marks.map((mark) => [mark.hash, mark]))
  return (space) => standingOf(space, salts, (hash) => byHash.get(hash)).life
}

const markOf = (space: string, { salts, life, at }: Standing): Mark => ({
  hash: hashOf(salts[0] as string, space),
  life,
  at,
})

export const markForDeleting = (space: string, standing: Standing, at: number): Mark =>
  markOf(space, isDeleted(standing.life) ? standing : { ...standing, life: standing.life + 1, at })

export const markForReopening = (space: string, standing: Standing): Mark | undefined =>
  isDeleted(standing.life) ? markOf(space, { ...standing, life: standing.life + 1 }) : undefined

/** The mark that stands in for a revocation, which would put a deleted space's name back in the store. */
export function markForRevoking(space: string, standing: Standing, at: number): Mark | undefined {
  const isCovered = isDeleted(standing.life) || (standing.life > 0 && at <= standing.at)
  return isCovered ? markOf(space, { ...standing, at: Math.max(at, standing.at) }) : undefined
}

/** Whether a restore may bring this log into a store where its space has that life. */
export const mayRestore = (log: Pick<SpaceLog, 'life'>, life: number): boolean =>
  !isDeleted(life) && (log.life ?? 0) >= life

export function withDeletions<S extends Store>(store: S, deletions: Deletions): S {
  return Object.defineProperty(store, 'deletions', { value: deletions })
}
