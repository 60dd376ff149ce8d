import { type Json, pinOf, type View } from '../../core/index.js'
import { disputeOf, filterOf, hasContent, jsonText } from '../../prompt/index.js'
import type { Methods, SyncedBlock } from './block.js'

const LONGEST_DESCRIPTION = 160

function textAt(view: View, key: string): string | undefined {
  const state = pinOf(view).state(key)
  return disputeOf(state)?.text ?? (state?.value === undefined ? undefined : jsonText(state.value))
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
      const pin = pinOf(view)
      const admits = filterOf(view)
      return [...pin.keys()].flatMap((key) => {
        const state = key.startsWith(synced) && key !== synced && admits(key) ? pin.state(key) : undefined
        if (!state || !hasContent(state)) return []
        const name = key.slice(synced.length)
        const description = disputeOf(state)
          ? 'In conflict; the user must choose.'
          : describe(state.value as Json, name)
        return [{ name, description, keys: [key] }]
      })
    },
    load: (name, { view }) => textAt(view, synced + name),
  }
}
