// Recalled items, notes and sections. Only their `about` says what they repeat.

import { bareIdIn, type Json, type Pin, type StoredRecord, subjects } from '../../../core/index.js'
import { NOTE_ITEM } from '../../journal/blocks.js'
import { SECTION } from '../../journal/journal.js'
import type { Layer } from '../../journal/layers.js'
import { inertJson, inertLines } from '../../render/escape.js'
import { cite, claimsBehind, describeClaims } from './claims.js'
import type { Present } from './facts.js'
import type { PastRequest, Told } from './request.js'
import type { ShownItem } from './types.js'

const after = (prefix: string, about: readonly string[]) =>
  about.flatMap((subject) => (subject.startsWith(prefix) ? subject.slice(prefix.length) : []))

function isWrittenIn(text: string, value: Json | undefined): boolean {
  if (typeof value === 'object' && value) return Object.values(value).every((part) => isWrittenIn(text, part))
  const words = String(value)
  return text.includes(inertJson(words).slice(1, -1)) || text.includes(inertLines(words).trim())
}

/** An item may hold only some members of a collection. */
function claimsIn(text: string, view: Pin, key: string): readonly StoredRecord[] {
  const kind = view.schema.declarationOf(key)?.kind
  const claims = claimsBehind(view, key)
  return kind === 'set' || kind === 'list' ? claims.filter(({ value }) => isWrittenIn(text, value)) : claims
}

/** Undefined for a notice, which holds no memory. */
export function describeItem(
  id: string,
  { lines, via, at }: Told,
  request: PastRequest,
  { views, onAbsent }: Present,
): Omit<ShownItem, 'steps'> | undefined {
  const text = lines.map((line) => line.text).join('\n')
  if (text.startsWith('<memory_notice>')) return undefined
  const kind = via === 'recall' ? 'recall' : id.startsWith(SECTION) ? 'section' : 'note'
  const about = lines.flatMap((line) => line.about ?? [])
  const [layer, now] = [...views].find(([{ level }]) => level === 'user') as [Layer, Pin]
  const threads = after(subjects.thread(''), about)
  const messages = [...new Set(about.flatMap((subject) => bareIdIn(subject) ?? []))].map((cited) =>
    cite(now.ledger, { id: cited, threads }, onAbsent),
  )
  // A recalled message lists the keys that have outdated it, and does not show their values.
  const keys = kind === 'recall' && messages.length ? [] : after(subjects.derived('', layer.replica.scope), about)
  const claims = [...new Set(keys.map((key) => layer.replica.nameOf(key)))].flatMap((key) => {
    const then = request.viewOf(layer, at)
    return describeClaims(key, claimsIn(text, then, key), { then, now, onAbsent })
  })
  const prefix = { recall: '', section: SECTION, note: NOTE_ITEM }[kind]
  return { kind, id: id.slice(prefix.length), text, messages, claims }
}
