import { randomBytes } from 'node:crypto'
import type { Services } from './services.js'
import type { SqliteFile } from './sqlite-file.js'

/** Made at first use, and no part of the file's format. The trigger also hears the writes of the first release. */
const FEED_SCHEMA = [
  'CREATE TABLE IF NOT EXISTS feeds (name TEXT PRIMARY KEY) WITHOUT ROWID',
  `CREATE TABLE IF NOT EXISTS feed_spaces (
     feed TEXT, space TEXT, seq INTEGER, due_at REAL DEFAULT 0, held_until REAL DEFAULT 0, PRIMARY KEY (feed, space)
   ) WITHOUT ROWID`,
  'CREATE INDEX IF NOT EXISTS feed_order ON feed_spaces (feed, due_at)',
  `CREATE TRIGGER IF NOT EXISTS feed_changed AFTER INSERT ON log BEGIN
     INSERT INTO feed_spaces (feed, space, seq, due_at) SELECT name, new.space, new.seq, 0 FROM feeds WHERE true
       ON CONFLICT DO UPDATE SET seq = excluded.seq, due_at = 0;
   END`,
]

/** A space that has not changed since the feed began waits behind those that have. */
const SEED = 'INSERT INTO feed_spaces (feed, space, seq, due_at) SELECT ?, space, max(seq), 1 FROM log GROUP BY space'
const DUE =
  'SELECT space, seq FROM feed_spaces WHERE feed = ?1 AND due_at <= ?2 AND held_until <= ?2 ORDER BY due_at LIMIT ?3'
const ONE = 'feed = ?1 AND space = ?2'

type Submit = <T>(writes: boolean, run: (file: SqliteFile) => T) => Promise<T>

export function sqliteServices(submit: Submit): Services {
  const withSchema = (run: (file: SqliteFile) => void) =>
    submit(true, (file) => {
      for (const sql of FEED_SCHEMA) file.run(sql)
      run(file)
    })
  let secret: Uint8Array | undefined
  return {
    async secret() {
      secret ??= await submit(true, (file) => {
        file.run('CREATE TABLE IF NOT EXISTS secret (only INTEGER PRIMARY KEY, hex TEXT NOT NULL)')
        file.run('INSERT OR IGNORE INTO secret VALUES (1, ?)', randomBytes(32).toString('hex'))
        return Buffer.from(file.row<[string]>('SELECT hex FROM secret')[0], 'hex')
      })
      return secret
    },
    feeds: {
      add: (feed) =>
        withSchema((file) => {
          if (file.rows('SELECT 1 FROM feeds WHERE name = ?', feed).length) return
          file.run('INSERT INTO feeds VALUES (?)', feed)
          file.run(SEED, feed)
        }),
      remove: (feed) =>
        withSchema((file) => {
          file.run('DELETE FROM feeds WHERE name = ?', feed)
          file.run('DELETE FROM feed_spaces WHERE feed = ?', feed)
        }),
      take: (feed, now, until, limit) =>
        submit(true, (file) =>
          file.rows<[string, number]>(DUE, feed, now, limit).map(([space, seq]) => {
            file.run(`UPDATE feed_spaces SET held_until = ?3 WHERE ${ONE}`, feed, space, until)
            return { space, seq }
          }),
        ),
      hold: (feed, space, until) =>
        submit(true, (file) =>
          file.run(
            `UPDATE feed_spaces SET held_until = max(held_until, ?3) WHERE ${ONE} AND held_until > 0`,
            feed,
            space,
            until,
          ),
        ),
      finish: (feed, { space, seq }, againAt, rests) =>
        submit(true, (file) => {
          if (againAt === undefined) file.run(`DELETE FROM feed_spaces WHERE ${ONE} AND seq = ?3`, feed, space, seq)
          const sql = `UPDATE feed_spaces SET held_until = ?5, due_at = iif(seq = ?3, ?4, 0) WHERE ${ONE}`
          file.run(sql, feed, space, seq, againAt ?? 0, rests ? (againAt ?? 0) : 0)
        }),
    },
  }
}
