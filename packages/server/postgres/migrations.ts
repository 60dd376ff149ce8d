import { fail } from '../../core/index.js'
import type { Query } from './database.js'

/** Entry n takes the tables from version n to n + 1. Never edit one that has shipped: add another. */
const MIGRATIONS = [
  `CREATE TABLE factweave_store (
     only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
     epoch text NOT NULL,
     restored_at bigint
   );
   INSERT INTO factweave_store (epoch) VALUES (gen_random_uuid());
   CREATE TABLE factweave_spaces (
     id bytea PRIMARY KEY,
     name text NOT NULL,
     seq bigint NOT NULL,
     changed_by xid8 NOT NULL DEFAULT pg_current_xact_id()
   );
   CREATE INDEX factweave_spaces_changed_by ON factweave_spaces (changed_by);
   CREATE TABLE factweave_entries (
     space bytea NOT NULL,
     seq bigint NOT NULL,
     part integer NOT NULL,
     data bytea NOT NULL,
     PRIMARY KEY (space, seq, part)
   );
   -- ANALYZE would copy samples of the content to pg_statistic, out of erasure's reach.
   ALTER TABLE factweave_entries ALTER data SET STATISTICS 0;
   CREATE TABLE factweave_revocations (id bytea PRIMARY KEY, revocation text NOT NULL)`,
]

/** "factweav" in ASCII. Advisory locks share one range with the app's own. */
const MIGRATION_LOCK = '7377286898338586998'

async function versionOf(query: Query): Promise<number> {
  const [table] = await query<{ found: string | null }>(`SELECT to_regclass('factweave_migrations')::text AS found`)
  if (!table?.found) return 0
  const [row] = await query<{ version: number | null }>('SELECT max(version) AS version FROM factweave_migrations')
  const version = Number(row?.version ?? 0)
  if (version > MIGRATIONS.length)
    fail('unsupported_version', `The database has tables of version ${version}, from a later factweave. Upgrade.`)
  return version
}

/** All or nothing, and safe when many nodes start at once. Tables that are current need no right to create any. */
export async function migrate(query: Query, mayCreate: boolean): Promise<void> {
  const found = await versionOf(query)
  if (found === MIGRATIONS.length) return
  if (!found && !mayCreate)
    fail('not_found', 'That database has no factweave tables in its search path. Give the URL that the server uses.')
  await query(`BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(${MIGRATION_LOCK});
    CREATE TABLE IF NOT EXISTS factweave_migrations (
      version integer PRIMARY KEY,
      applied_at timestamptz NOT NULL DEFAULT now()
    )`)
  for (let version = await versionOf(query); version < MIGRATIONS.length; version++)
    await query(`${MIGRATIONS[version]}; INSERT INTO factweave_migrations (version) VALUES (${version + 1})`)
  await query('COMMIT')
}
