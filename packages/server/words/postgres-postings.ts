import type { Query } from '../postgres/database.js'
import type { Lookup, Postings } from './postings.js'

const LOOKUPS_PER_QUERY = 8

const expressionOf = ({ token, others = [] }: Lookup) => (others.length ? `${token} & (${others.join(' | ')})` : token)

/** A `tsvector` for each doc, under a GIN index. The casts take tokens as they are, with no parser or dictionary. */
export function postgresPostings(query: Query, space: () => string): Postings {
  return {
    async add(docs) {
      await query(
        `INSERT INTO factweave_index_words SELECT ${space()}, doc, tokens::tsvector
           FROM unnest($1::bigint[], $2::text[]) docs (doc, tokens)`,
        [docs.map(({ number }) => number), docs.map(({ tokens }) => tokens.join(' '))],
      )
    },
    async remove(docs) {
      const sql = `DELETE FROM factweave_index_words WHERE space = ${space()} AND doc = ANY($1)`
      await query(sql, [docs.map(({ number }) => number)])
    },
    async lookUp(lookups, limit) {
      const found: number[][] = []
      for (let at = 0; at < lookups.length; at += LOOKUPS_PER_QUERY) {
        // To sort would read every row that matches. Tokens are letters and digits, so they need no escaping.
        const lists = lookups
          .slice(at, at + LOOKUPS_PER_QUERY)
          .map(
            (one) =>
              `array(SELECT doc FROM factweave_index_words WHERE tokens @@ '${expressionOf(one)}'::tsquery LIMIT ${limit})`,
          )
        // GIN has only bitmap scans, which the transaction's other statements must do without.
        const [row] = await query<{ lists: string }>(`SET LOCAL enable_bitmapscan = on;
          SELECT json_build_array(${lists.join(', ')})::text AS lists, set_config('enable_bitmapscan', 'off', true)`)
        found.push(...JSON.parse(row?.lists ?? '[]'))
      }
      return found
    },
  }
}
