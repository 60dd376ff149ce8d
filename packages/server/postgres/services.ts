import type { Services } from '../store/services.js'
import { readSecret } from './channel.js'
import type { Query } from './database.js'
import { revokeOpenGrants } from './grants.js'
import { BEGIN, idFor, toText } from './log-tables.js'
import { MIGRATION_LOCK } from './migrations.js'

/** Made at first use, and with no version. The trigger also hears the writes of the first release, under any role. */
const FEED_SCHEMA = `CREATE TABLE factweave_feeds (name text PRIMARY KEY, is_seeded boolean NOT NULL DEFAULT false);
  CREATE TABLE factweave_feed_spaces (
    feed text NOT NULL,
    id bytea NOT NULL,
    space text NOT NULL,
    seq bigint NOT NULL,
    due_at float8 NOT NULL DEFAULT 0,
    held_until float8 NOT NULL DEFAULT 0,
    PRIMARY KEY (feed, id)
  );
  CREATE INDEX ON factweave_feed_spaces (feed, due_at);
  CREATE FUNCTION factweave_feed_changed() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
  AS $$ BEGIN
    INSERT INTO factweave_feed_spaces (feed, id, space, seq)
      SELECT feed.name, NEW.id, NEW.name, NEW.seq FROM factweave_feeds feed ORDER BY 1
      ON CONFLICT (feed, id) DO UPDATE SET seq = excluded.seq, due_at = 0;
    RETURN NULL;
  END $$;
  CREATE TRIGGER factweave_feed_changed AFTER INSERT OR UPDATE ON factweave_spaces
    FOR EACH ROW WHEN (NEW.seq > 0) EXECUTE FUNCTION factweave_feed_changed()`

/** A space that has not changed since the feed began waits behind those that have. The lock keeps a deletion from missing its row. */
const SEED = `INSERT INTO factweave_feed_spaces (feed, id, space, seq, due_at)
  SELECT $1, id, name, seq, 1 FROM factweave_spaces WHERE id > $2 ORDER BY id LIMIT 1000 FOR KEY SHARE
  ON CONFLICT DO NOTHING`
const LAST_SEEDED = `SELECT id FROM (SELECT id FROM factweave_spaces WHERE id > $1 ORDER BY id LIMIT 1000) page
  ORDER BY id DESC LIMIT 1`

const TAKE = `WITH due AS MATERIALIZED (
    SELECT id FROM factweave_feed_spaces WHERE feed = $1 AND due_at <= $2 AND held_until <= $2
      ORDER BY due_at LIMIT $4 FOR UPDATE SKIP LOCKED
  ) UPDATE factweave_feed_spaces SET held_until = $3 WHERE feed = $1 AND id IN (SELECT id FROM due) RETURNING space, seq`

type Use = <T>(work: (query: Query) => Promise<T>) => Promise<T>

const hasSchema = async (query: Query) =>
  (await query<{ found: string | null }>(`SELECT to_regclass('factweave_feeds')::text AS found`))[0]?.found

async function add(query: Query, name: string): Promise<void> {
  const state = async () =>
    (await query<{ is_seeded: boolean }>('SELECT is_seeded FROM factweave_feeds WHERE name = $1', [name]))[0]
  if (!(await hasSchema(query)) || !(await state())) {
    // The table's lock waits for the writes under way, whose trigger could not see the new name.
    await query(`${BEGIN}; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK}); LOCK factweave_spaces IN SHARE MODE`)
    if (!(await hasSchema(query))) await query(FEED_SCHEMA)
    await revokeOpenGrants(query)
    await query('INSERT INTO factweave_feeds (name) VALUES ($1) ON CONFLICT DO NOTHING', [name])
    await query('COMMIT')
  }
  if ((await state())?.is_seeded) return
  // A page at a time, so that no write waits long for a row.
  for (let from: Buffer | undefined = Buffer.alloc(0); from; ) {
    const [last]: { id: Buffer }[] = await query<{ id: Buffer }>(LAST_SEEDED, [from])
    await query(SEED, [name, from])
    from = last?.id
  }
  await query('UPDATE factweave_feeds SET is_seeded = true WHERE name = $1', [name])
}

export function postgresServices(use: Use): Services {
  const one = (space: string) => `feed = $1 AND id = ${idFor(space)}`
  return {
    secret: () => use(readSecret),
    feeds: {
      add: (feed) => use((query) => add(query, toText(feed))),
      remove: (feed) =>
        use(async (query) => {
          if (!(await hasSchema(query))) return
          await query('DELETE FROM factweave_feeds WHERE name = $1', [toText(feed)])
          await query('DELETE FROM factweave_feed_spaces WHERE feed = $1', [toText(feed)])
        }),
      take: (feed, now, until, limit) =>
        use(async (query) => {
          const rows = await query<{ space: string; seq: string }>(TAKE, [toText(feed), now, until, limit])
          return rows.map(({ space, seq }) => ({ space: JSON.parse(space), seq: Number(seq) }))
        }),
      hold: (feed, space, until) =>
        use(async (query) => {
          const sql = `UPDATE factweave_feed_spaces SET held_until = greatest(held_until, $2)
            WHERE ${one(space)} AND held_until > 0`
          await query(sql, [toText(feed), until])
        }),
      finish: (feed, { space, seq }, againAt, rests) =>
        use(async (query) => {
          const remove = `DELETE FROM factweave_feed_spaces WHERE ${one(space)} AND seq = $2 RETURNING 1`
          if (againAt === undefined && (await query(remove, [toText(feed), seq])).length) return
          await query(
            `UPDATE factweave_feed_spaces SET held_until = $4, due_at = CASE WHEN seq = $2 THEN $3::float8 ELSE 0 END
               WHERE ${one(space)}`,
            [toText(feed), seq, againAt ?? 0, rests ? (againAt ?? 0) : 0],
          )
        }),
    },
  }
}
