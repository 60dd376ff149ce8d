import { breathe } from '../indexing/tables.js'
import type { SqliteFile } from '../store/sqlite-file.js'
import type { Doc, Lookup, Postings } from './postings.js'

const INSERT = 'INSERT INTO index_words (rowid, tokens) VALUES (?, ?)'
const DELETE = "INSERT INTO index_words (index_words, rowid, tokens) VALUES ('delete', ?, ?)"
const SELECT = `SELECT json_group_array(rowid)
  FROM (SELECT rowid FROM index_words WHERE index_words MATCH ? ORDER BY rowid DESC LIMIT ?)`

const expressionOf = ({ token, others = [] }: Lookup) =>
  others.length ? `"${token}" AND ("${others.join('" OR "')}")` : `"${token}"`

/** FTS5, with no content. It keeps a list of rowids for each token, so spaces can use the same rowids. */
export function sqlitePostings(file: SqliteFile): Postings {
  const run = (sql: string) => async (docs: readonly Doc[]) => {
    for (const { number, tokens } of docs) file.run(sql, BigInt(number), tokens.join(' '))
  }
  return {
    add: run(INSERT),
    remove: run(DELETE),
    async lookUp(lookups, limit) {
      const found: number[][] = []
      for (const lookup of lookups) {
        await breathe()
        found.push(JSON.parse(file.row<[string]>(SELECT, expressionOf(lookup), limit)[0]))
      }
      return found
    },
  }
}
