import type { Transaction } from 'factweave'
import type { schema } from './schema.js'

type FactKey = 'name' | 'city' | 'diet' | 'dinner' | `my.${string}`
type SetKey = 'allergies' | 'likes' | 'todos'

export type Edit =
  | { op: 'set'; key: FactKey; value: string }
  | { op: 'add' | 'remove'; key: SetKey; value: string }
  | { op: 'increment'; key: 'steps'; value: number }
  | { op: 'retract'; key: FactKey | SetKey | 'steps' | 'plan' }

type Rule = [pattern: RegExp, edits: (first: string, second: string) => Edit[]]

const LONGEST_VALUE = 200
/** After a sentence, before another statement, and before a closing question. */
const BREAK =
  /(?<=[.!?])(?<!\b(?:St|Dr|Mr|Mrs|Ms)\.) |,? (?:and|but) (?=I\b|my\b|allergic\b)|, (?=(?:and|what|where|who|how)\b[^.!]*\?)/
/** The rest of "Lisbon and work in Porto", but not of "Trinidad and Tobago". */
const NEXT_CLAUSE = /,? (?:and|but|with) \p{Ll}.*/u

const one = (key: FactKey) => (value: string) => [{ op: 'set' as const, key, value }]
const each = (op: 'add' | 'remove', key: SetKey) => (list: string) =>
  list.split(/,? and |, /).flatMap((value) => (value.trim() ? { op, key, value: value.trim() } : []))

function keyFor(noun: string): FactKey {
  const known = (['name', 'city', 'diet', 'dinner'] as const).find((key) => key === noun.toLowerCase())
  return known ?? `my.${noun.toLowerCase()}`
}

const FORGETTABLE: [RegExp, SetKey | 'steps' | 'plan'][] = [
  [/^allerg(y|ies)$/i, 'allergies'],
  [/^likes$/i, 'likes'],
  [/^(to-?dos|(to-?do |shopping )?list)$/i, 'todos'],
  [/^steps$/i, 'steps'],
  [/^plans?$/i, 'plan'],
]

function forget(noun: string): Edit[] {
  return [{ op: 'retract', key: FORGETTABLE.find(([pattern]) => pattern.test(noun))?.[1] ?? keyFor(noun) }]
}

/** The first that matches a sentence wins. */
const RULES: Rule[] = [
  [/^(?:please )?forget (?:about )?my (.+)/i, forget],
  [/^(?:please )?call me (.+)/i, one('name')],
  [
    /\bI(?: just| have|'ve)? (?:live in|moved to) (.+?)(?: now)?$/i,
    (city) => one('city')(city.replace(NEXT_CLAUSE, '')),
  ],
  [/\bI(?:'m| am) (?:a )?(vegetarian|vegan|pescatarian)\b/i, (diet) => one('diet')(diet.toLowerCase())],
  [/\bI(?:'m| am) (?:not|no longer) allergic to (.+)/i, each('remove', 'allergies')],
  [/(?:^|\bI(?:'m| am) )allergic to (.+)/i, each('add', 'allergies')],
  [/\bI (?:don't|no longer) (?:like|love|enjoy) (.+)/i, each('remove', 'likes')],
  [/\bI (?:like|love|enjoy) (.+)/i, each('add', 'likes')],
  [/\b(?:add|put) (.+) (?:to|on) (?:my|the) list/i, each('add', 'todos')],
  [/\bremind me to (.+)/i, (value) => [{ op: 'add', key: 'todos', value }]],
  [/\b(?:remove|take|cross) (.+) (?:from|off) (?:my|the) list/i, each('remove', 'todos')],
  [/\bI walked (\d[\d,]{0,8}) steps/i, (count) => [{ op: 'increment', key: 'steps', value: +count.replace(/,/g, '') }]],
  [/\bdinner is at (.+)/i, one('dinner')],
  [/\bmy ([\p{L} ]{1,30}?) is (?:called |named )?(.+)/iu, (noun, value) => one(keyFor(noun))(value)],
]

/** What a message states, by a few patterns of English. A question states nothing. */
export function extract(text: string): Edit[] {
  const sentences = text.replace(/’/g, "'").replace(/\s+/g, ' ').split(BREAK)
  return sentences
    .filter((sentence) => !sentence.trim().endsWith('?'))
    .flatMap((sentence) => {
      const bare = sentence.trim().replace(/[.!]+$/, '')
      for (const [pattern, edits] of RULES) {
        const [found, first = '', second = ''] = pattern.exec(bare) ?? []
        if (found) return edits(first, second)
      }
      return []
    })
    .filter((edit) => edit.key.length + ('value' in edit ? String(edit.value).length : 0) <= LONGEST_VALUE)
}

export function write(tx: Transaction<typeof schema>, edits: readonly Edit[]): void {
  for (const edit of edits) {
    if (edit.op === 'set') tx.set(edit.key, edit.value)
    else if (edit.op === 'retract') tx.retract(edit.key)
    else if (edit.op === 'increment') tx.increment(edit.key, edit.value)
    else tx[edit.op](edit.key, edit.value)
  }
}
