import { fail } from '../../core/index.js'
import type { Query } from './database.js'
import { hasOpenGrants, revokeOpenGrants } from './grants.js'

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

/**
 * The index is made from the log, and has no version here, so the first release still opens the database. The foreign
 * keys empty a space's index when that release compacts its log, so what it erases is deleted here too.
 */
const INDEX_TABLES = {
  factweave_index_spaces: `(
     id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     space bytea NOT NULL UNIQUE,
     seq bigint NOT NULL,
     part integer NOT NULL DEFAULT 0,
     state text NOT NULL,
     FOREIGN KEY (space, seq, part) REFERENCES factweave_entries ON DELETE CASCADE
   )`,
  factweave_index_core: `(
     space bigint NOT NULL REFERENCES factweave_index_spaces ON DELETE CASCADE,
     seq bigint NOT NULL,
     part integer NOT NULL,
     data bytea NOT NULL,
     PRIMARY KEY (space, seq, part)
   );
   ALTER TABLE factweave_index_core ALTER data SET STATISTICS 0`,
  factweave_index_rows: `(
     space bigint NOT NULL REFERENCES factweave_index_spaces ON DELETE CASCADE,
     key text COLLATE "C" NOT NULL,
     value text NOT NULL,
     PRIMARY KEY (space, key)
   );
   ALTER TABLE factweave_index_rows ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0`,
  // Every search reads the GIN index's pending list, so that is kept short.
  factweave_index_words: `(
     space bigint NOT NULL REFERENCES factweave_index_spaces ON DELETE CASCADE,
     doc bigint NOT NULL,
     tokens tsvector NOT NULL,
     PRIMARY KEY (space, doc)
   );
   ALTER TABLE factweave_index_words ALTER tokens SET STATISTICS 0;
   CREATE INDEX ON factweave_index_words USING gin (tokens) WITH (gin_pending_list_limit = 256)`,
}

/** What is kept of deleted spaces. These have no version either. */
const MARK_TABLES = {
  factweave_salts: '(salt text PRIMARY KEY)',
  factweave_marks: '(hash text PRIMARY KEY, life integer NOT NULL, at float8 NOT NULL)',
}

/** "factweav" in ASCII. Advisory locks share one range with the app's own. */
export const MIGRATION_LOCK = '7377286898338586998'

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
  if (found === MIGRATIONS.length && !(await hasOpenGrants(query))) return
  if (!found && !mayCreate)
    fail('not_found', 'That database has no factweave tables in its search path. Give the URL that the server uses.')
  await query(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`)
  if (!found)
    await query(`CREATE TABLE IF NOT EXISTS factweave_migrations (
      version integer PRIMARY KEY,
      applied_at timestamptz NOT NULL DEFAULT now()
    )`)
  for (let version = await versionOf(query); version < MIGRATIONS.length; version++)
    await query(`${MIGRATIONS[version]}; INSERT INTO factweave_migrations (version) VALUES (${version + 1})`)
  await revokeOpenGrants(query)
  await query('COMMIT')
}

export async function existing(query: Query, names: readonly string[]): Promise<string[]> {
  const sql = 'SELECT name FROM unnest($1::text[]) name WHERE to_regclass(name) IS NOT NULL'
  return (await query<{ name: string }>(sql, [names])).map(({ name }) => name)
}

/** The tables that may hold what was erased. */
export const erasableTables = (query: Query): Promise<string[]> =>
  existing(query, ['factweave_entries', ...Object.keys(INDEX_TABLES)])

/** The tables that hold a space's name, each with the column that does. */
export const NAME_COLUMNS: Record<string, string> = {
  factweave_spaces: 'name',
  factweave_feed_spaces: 'space',
  factweave_revocations: 'revocation',
}

/** Makes those of the index's and the marks' tables that are missing. Call it after `migrate`. */
export async function prepareIndex(query: Query): Promise<void> {
  const missing = async () => {
    const tables = { ...INDEX_TABLES, ...MARK_TABLES }
    const found = await existing(query, Object.keys(tables))
    return Object.entries(tables).filter(([name]) => !found.includes(name))
  }
  if (!(await missing()).length) return
  // One node at a time. The lock on a table also has this session notice the tables that the last one made.
  await query(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK});
    LOCK factweave_migrations IN ACCESS SHARE MODE`)
  for (const [name, columns] of await missing()) {
    await query(`CREATE TABLE ${name} ${columns}`).catch(({ message }: Error) =>
      fail(
        'storage_failed',
        `The table ${name} could not be made. Start one node as the owner of the tables. ${message}`,
      ),
    )
  }
  await revokeOpenGrants(query)
  await query('COMMIT')
}
