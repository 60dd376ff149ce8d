// Texts merge by line, so two edits of one field leave it twice in a file's front matter, which YAML forbids.
import { isScalar, type Pair, parseDocument, visit } from 'yaml'
import { lineOf, pushTo, type StoredRecord } from '../../core/index.js'

export const FRONT_MATTER = /^\ufeff?---\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|$)/s

/** Longer front matter is left as it is. */
const MOST_LENGTH = 64 * 1024

/** Fields that say when the file was last changed. Any other date, such as `due`, is the user's to choose. */
const STAMP = /modif|updat|lastmod|edited|mtime/i

type Range = readonly [start: number, end: number, ...number[]]
const rangeOf = (node: unknown) => (node as { range?: Range } | null)?.range

/** NaN unless the value is a date. One with no zone is UTC, so that every machine picks the same. */
function timeOf({ value }: Pair): number {
  const text = isScalar(value) ? String(value.source) : ''
  if (!/^\d{4}-\d\d-\d\d/.test(text)) return Number.NaN
  const iso = text.replace(/(?<=^.{10}) +/, 'T').replaceAll(' ', '')
  return Date.parse(/T[\d:.]+$/.test(iso) ? `${iso}Z` : iso)
}

/** Whether one writer wrote all these lines of the text that has these standing claims. */
export function haveOneWriter(lines: readonly string[], claims: readonly StoredRecord[]): boolean {
  const wanted = new Set(lines.map((line) => line.trimEnd()))
  const own = claims.filter((claim) => wanted.has(lineOf(claim)?.text.trimEnd() ?? ''))
  return new Set(own.map(({ writer }) => writer)).size === 1
}

/**
 * Leaves each field once. Of two times of change, the later stays. Of any other values the last does, and the rest become
 * comments, for the user to choose from. A field stays repeated if `isMeant` says so of its lines.
 */
export function withoutRepeatedFields(
  text: string,
  isMeant: (lines: string[]) => boolean,
): { text: string; hasConflict: boolean } {
  const [, yaml = ''] = FRONT_MATTER.exec(text) ?? []
  if (!yaml || yaml.length > MOST_LENGTH) return { text, hasConflict: false }
  const lines = yaml.split('\n')
  const lineAt = (offset: number) => yaml.slice(0, offset).split('\n').length - 1
  const fates = new Map<number, 'drop' | 'comment'>()
  visit(parseDocument(yaml, { uniqueKeys: false }), {
    Map(_, { items, flow }) {
      const byName = new Map<unknown, Pair[]>()
      for (const pair of flow ? [] : items) if (isScalar(pair.key)) pushTo(byName, pair.key.value, pair)
      for (const [name, pairs] of byName) {
        if (pairs.length < 2 || isMeant(pairs.map(({ key }) => lines[lineAt(rangeOf(key)?.[0] ?? 0)] ?? ''))) continue
        const areDates = STAMP.test(String(name)) && pairs.every((pair) => timeOf(pair) >= 0)
        const kept = (areDates ? [...pairs].sort((a, b) => timeOf(a) - timeOf(b)) : pairs).at(-1)
        for (const { key, value } of pairs.filter((pair) => pair !== kept)) {
          const [start = 0, keyEnd = 0] = rangeOf(key) ?? []
          const end = yaml.slice(0, rangeOf(value)?.[1] ?? keyEnd).trimEnd().length
          // A field that opens an item of a list cannot go without it.
          if (!lines[lineAt(start)]?.trimStart().startsWith('-'))
            for (let line = lineAt(start); line <= lineAt(end); line++)
              if (!fates.has(line)) fates.set(line, areDates ? 'drop' : 'comment')
        }
      }
    },
  })
  const mended = lines.flatMap((line, index) => {
    const fate = fates.get(index)
    return fate === 'drop' ? [] : fate ? line.replace(/^ */, '$&# conflict: ') : line
  })
  const start = text.indexOf('\n') + 1
  // The last line's carriage return is outside the match.
  const inner = mended.join('\n').replace(/\r$/, '')
  return {
    text: fates.size ? text.slice(0, start) + inner + text.slice(start + yaml.length) : text,
    hasConflict: [...fates.values()].includes('comment'),
  }
}
