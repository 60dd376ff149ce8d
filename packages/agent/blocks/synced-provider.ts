import { type Json, snapshotOf, type View } from '../../core/index.js'
import { jsonText } from '../../prompt/index.js'
import type { SyncedBlock } from './block.js'
import type { Methods } from './block-set.js'

const LONGEST_DESCRIPTION = 160

function textAt(view: View, key: string): string | undefined {
  const value = snapshotOf(view).state(key)?.value
  return value === undefined ? undefined : jsonText(value)
}

/** The `description` of Markdown front matter, or else the first line with a word in it. */
function openingOf(value: Json): string {
  const start = jsonText(value).slice(0, 4000)
  const declared = /^---\r?\n(?:.*\r?\n)*?description: *(\S.*)/.exec(start)?.[1]
  const line = declared ?? /[\p{L}\p{N}].*/u.exec(start)?.[0] ?? ''
  return [...line].slice(0, LONGEST_DESCRIPTION).join('').trim()
}

/** The reads of a synced block. Its edits and searches go to the memory itself. */
export function syncedProvider({ kind, synced, describe = openingOf }: SyncedBlock): Methods {
  if (kind === 'searchable') return {}
  if (kind !== 'loadable') return { get: ({ view }) => textAt(view, synced) }
  return {
    list({ view }) {
      const snapshot = snapshotOf(view)
      return [...snapshot.keys()].flatMap((key) => {
        const value = key.startsWith(synced) && key !== synced ? snapshot.state(key)?.value : undefined
        const name = key.slice(synced.length)
        return value === undefined ? [] : [{ name, description: describe(value, name), keys: [key] }]
      })
    },
    load: (name, { view }) => textAt(view, synced + name),
  }
}
