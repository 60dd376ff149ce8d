import { digestOf, markForDeleting, markForReopening, markForRevoking, newSalt, standingOf } from '../store/marks.js'
import type { Deletions, Mark, Marks, Revocation, Standing } from '../store/store.js'
import type { Query } from './database.js'
import { BEGIN, idFor, lockSpace, toText } from './log-tables.js'
import { existing } from './migrations.js'

/** "factmark" in ASCII. Whoever changes a mark, or stores a revocation that names a space, holds it. */
const LOCK_MARKS = 'SELECT pg_advisory_xact_lock(7377286898170557035)'

const KEEP = `INSERT INTO factweave_marks AS old SELECT * FROM unnest($1::text[], $2::integer[], $3::float8[])
  ON CONFLICT (hash) DO UPDATE SET life = excluded.life, at = excluded.at
  WHERE (excluded.life, excluded.at) > (old.life, old.at)`

interface Surroundings {
  /** Lends a connection. With `needsTables`, the marks' tables are made first. */
  use<T>(needsTables: boolean, work: (query: Query) => Promise<T>): Promise<T>
  deleted(space: string): void
}

export const hasMarks = async (query: Query): Promise<boolean> =>
  (await existing(query, ['factweave_marks'])).length > 0

async function standingIn(query: Query, space: string): Promise<Standing> {
  const rows = await query<Mark & { salt: string }>(`SELECT salt, hash, life, at FROM factweave_salts
    LEFT JOIN LATERAL (SELECT * FROM factweave_marks
      WHERE hash = encode(sha256(convert_to(salt || '${digestOf(space)}', 'UTF8')), 'hex') LIMIT 1) mark ON true
    ORDER BY salt`)
  const salts = rows.map(({ salt }) => salt)
  return standingOf(space, salts, (hash) => rows.find((row) => row.hash === hash))
}

/** The caller holds the marks' lock. */
async function saltedStandingIn(query: Query, space: string): Promise<Standing> {
  await query('INSERT INTO factweave_salts SELECT $1 WHERE NOT EXISTS (SELECT FROM factweave_salts)', [newSalt()])
  return standingIn(query, space)
}

async function keep(query: Query, marks: readonly Mark[]): Promise<void> {
  await query(KEEP, [marks.map(({ hash }) => hash), marks.map(({ life }) => life), marks.map(({ at }) => at)])
}

export async function listMarks(query: Query): Promise<Marks> {
  if (!(await hasMarks(query))) return { salts: [], marks: [] }
  // In this order, every mark's salt is listed.
  const marks = await query<Mark>('SELECT hash, life, at FROM factweave_marks')
  const salts = await query<{ salt: string }>('SELECT salt FROM factweave_salts')
  return { salts: salts.map(({ salt }) => salt), marks }
}

/** Call it in a transaction. True if a mark now stands for the revocation. */
export async function revokeByMark(query: Query, { space, at }: Revocation): Promise<boolean> {
  if (space === undefined) return false
  await query(LOCK_MARKS)
  const mark = (await hasMarks(query)) && markForRevoking(space, await standingIn(query, space), at)
  if (mark) await keep(query, [mark])
  return !!mark
}

/** Its index goes with its entries. */
async function deleteRows(query: Query, space: string): Promise<void> {
  const id = idFor(space)
  await query(`DELETE FROM factweave_entries WHERE space = ${id}; DELETE FROM factweave_spaces WHERE id = ${id}`)
  // A quote within a name is escaped, so no other field can hold this text.
  await query('DELETE FROM factweave_revocations WHERE strpos(revocation, $1) > 0', [`"space":${toText(space)},`])
  if ((await existing(query, ['factweave_feeds'])).length)
    await query(`DELETE FROM factweave_feed_spaces WHERE feed IN (SELECT name FROM factweave_feeds) AND id = ${id}`)
}

export function postgresDeletions({ use, deleted }: Surroundings): Deletions {
  const change = <T>(work: (query: Query) => Promise<T>, begin = BEGIN) =>
    use(true, async (query) => {
      await query(`${begin}; ${LOCK_MARKS}`)
      const result = await work(query)
      await query('COMMIT')
      return result
    })
  return {
    async find(space) {
      const standing = await use(true, (query) => standingIn(query, space))
      return standing.salts.length ? standing : change((query) => saltedStandingIn(query, space))
    },
    async delete(space, at, marked) {
      await change(async (query) => {
        await keep(query, [markForDeleting(space, await saltedStandingIn(query, space), at)])
        await deleteRows(query, space)
      }, lockSpace(space))
      deleted(space)
      marked?.()
    },
    reopen: (space) =>
      change(async (query) => {
        const mark = markForReopening(space, await standingIn(query, space))
        if (mark) await keep(query, [mark])
        return !!mark
      }),
    list: () => use(false, listMarks),
    async add({ salts, marks }) {
      if (!salts.length) return
      await change(async (query) => {
        await query('INSERT INTO factweave_salts SELECT unnest($1::text[]) ON CONFLICT DO NOTHING', [salts])
        await keep(query, marks)
      })
    },
  }
}
