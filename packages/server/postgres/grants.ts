import type { Query } from './database.js'

/**
 * Supabase and other hosts serve a schema over HTTP, and grant every new table in it to the roles of that API. Those are
 * known by their names, or as the roles that PostgREST's `authenticator` may become. A grant to any other role is the
 * operator's own, and stays. Only the owner of a table can revoke.
 */
const REVOKES = `SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', class.oid::regclass,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS statement
  FROM pg_class class CROSS JOIN aclexplode(relacl) LEFT JOIN pg_roles role ON role.oid = grantee
  WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('factweave_migrations'))
    AND starts_with(relname, 'factweave_') AND grantee <> relowner AND pg_has_role(relowner, 'USAGE')
    AND (grantee = 0 OR rolname IN ('anon', 'anonymous', 'web_anon', 'authenticated', 'service_role')
      OR grantee IN (SELECT roleid FROM pg_auth_members WHERE member = to_regrole('authenticator')))`

export const hasOpenGrants = async (query: Query): Promise<boolean> => (await query(REVOKES)).length > 0

/** Closes our tables to a host's public API. Call it under the migration lock, in each transaction that makes a table. */
export async function revokeOpenGrants(query: Query): Promise<void> {
  const rows = await query<{ statement: string }>(REVOKES)
  if (rows.length) await query(rows.map(({ statement }) => statement).join('; '))
}
