import {
  fitsType,
  hashText,
  type Json,
  type KeyState,
  NOTE,
  noteOf,
  type Schema,
  type StoredRecord,
} from '../../core/index.js'
import { disputeOf, isTemporary, jsonText, MESSAGE, messageOf, textOf } from '../../prompt/index.js'
import type { Item } from './entry.js'
import { passagesOf } from './passages.js'
import { SPEAKER } from './term-index.js'
import { indexTerms } from './variants.js'

const SENTENCE = /^(?=(?:\S+\s+){4}).*[.!?](?:\s|$)|[。！？]/s

const nameWords = (name: string) => name.replace(/([a-z])([A-Z])/g, '$1 $2')

/** Unlike JSON, this has no escapes to run into the words. */
function wordsOf(value: Json): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '')
  if (Array.isArray(value)) return value.map(wordsOf).join(' ')
  return Object.entries(value)
    .map(([name, field]) => `${nameWords(name)} ${wordsOf(field)}`)
    .join(' ')
}

/** What a key's standing claims offer to search: its value, or each of its members, entries or passages. */
export function keyItems(key: string, state: KeyState, standing: readonly StoredRecord[], schema: Schema): Item[] {
  const dispute = disputeOf(state)
  const claims = dispute?.rivals ?? standing
  const last = claims[claims.length - 1]
  if (!last) return []
  const { kind, description, rule } = state.declaration
  const parted = nameWords(key)
  // A pattern's description is true of all its keys, and so would tell none apart.
  const meaning = description && Object.hasOwn(schema.keys, key) ? ` ${description}` : ''
  const label = (parted === key ? key : `${key} ${parted}`) + meaning

  const factItem = (record: StoredRecord, value: Json): Item => {
    const { id, source, saidAt } = record
    const text = jsonText(value)
    const isRemark = typeof value === 'string' && (SPEAKER.test(value) || SENTENCE.test(value))
    return {
      found: { kind: 'fact', key, id, text, value, source, saidAt },
      words: `${label} ${wordsOf(value)}`,
      claims: kind === 'set' || kind === 'list' ? [record] : claims,
      remark: isRemark ? { stream: kind === 'list' ? `list ${key}` : 'facts', record } : undefined,
    }
  }
  if (dispute) {
    const values = claims.flatMap(({ value }) => (fitsType(state.declaration, value) ? [value as Json] : []))
    const { found } = factItem(last, state.value ?? null)
    const words = `${label} ${wordsOf([...values, found.value])}`
    return [{ found: { ...found, text: dispute.text }, words, claims, remark: undefined }]
  }
  if (kind === 'set' || kind === 'list') return standing.map((claim) => factItem(claim, claim.value as Json))
  if (kind !== 'text') return [factItem(last, rule.value(standing))]

  // A passage is trusted no more than the least trusted line of its document.
  const { source } = standing.reduce((least, line) => (line.rank < least.rank ? line : least))
  const saidAt = standing.reduce((latest, line) => Math.max(latest, line.saidAt), last.saidAt)
  return [...new Set(passagesOf(String(state.value ?? '')))].map((text) => ({
    found: { kind: 'document', key, id: hashText(`${key}\n${text}`), text, value: text, source, saidAt },
    words: `${label} ${text}`,
    claims,
  }))
}

export const noteHitId = (noteId: string) => `note:${noteId}`

/** The types of record that `remarkItem` reads. */
export const REMARK_TYPES = [NOTE, MESSAGE]

function messageItem(record: StoredRecord): Item | undefined {
  if (isTemporary(record.topic)) return undefined
  const message = messageOf(record)
  const text = message && message.role !== 'tool' && textOf(message)
  if (!text) return undefined
  const { id: key, role, saidAt } = message
  const { topic: thread } = record
  // Whatever the handle that stored it may state, a model's words are a guess.
  const source = role === 'user' ? record.source : 'inferred'
  return {
    found: {
      kind: 'message',
      key,
      id: `message:${JSON.stringify([thread, key])}`,
      text,
      value: text,
      source,
      saidAt,
      thread,
      role,
    },
    words: text,
    remark: { stream: `thread ${thread}`, record },
  }
}

/** What a server's index keeps of a record, if it is a message that a search can find. */
export function termsOfMessage(record: StoredRecord, known?: Map<string, string>) {
  const item = messageItem(record)
  if (!item) return undefined
  const { terms, length } = indexTerms(item.words, known)
  return { terms: [...new Set(terms)], length }
}

/** A note or a message. Records that repeat one, as a retry does, give the same `found.id`. */
export function remarkItem(record: StoredRecord): Item | undefined {
  const note = record.type === NOTE ? noteOf(record) : undefined
  if (!note) return messageItem(record)
  const { id, text, source, saidAt } = note
  return {
    found: { kind: 'note', key: id, id: noteHitId(id), text, value: text, source, saidAt },
    words: text,
    remark: { stream: 'notes', record },
  }
}
