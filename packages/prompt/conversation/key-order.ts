// An app's store may reorder the keys of a tool's input or output, as PostgreSQL's jsonb does. So the journal keeps
// their order, though not the keys themselves, and the request comes out the same.

import { isObject } from '../../core/index.js'
import { digest } from '../messages/digest.js'
import { jsonText, type Message, type Part } from '../messages/message.js'

/** By the digest of an object's sorted keys: each key's place among those. An object that is not listed is sorted. */
export type KeyOrder = Readonly<Record<string, readonly number[]>>

/** For one journal entry. Objects beyond this go with their keys sorted. */
const MOST_KEYS = 20_000

type Arrange = (keys: string[]) => readonly string[]

function arranged(value: unknown, arrange: Arrange): unknown {
  if (Array.isArray(value)) return value.map((item) => arranged(item, arrange))
  if (!isObject(value)) return value
  const keys = Object.keys(value)
  return Object.fromEntries((keys.length > 1 ? arrange(keys) : keys).map((key) => [key, arranged(value[key], arrange)]))
}

const JSON_IN: Partial<Record<Part['type'], string>> = {
  'tool-call': 'input',
  'tool-result': 'output',
  opaque: 'extra',
}

function withKeys(message: Message, arrange: Arrange): Message {
  if (typeof message.content === 'string') return message
  let hasMoved = false
  const content = message.content.map((part) => {
    const field = JSON_IN[part.type] ?? ''
    const value: unknown = Reflect.get(part, field)
    if (typeof value !== 'object' || value === null) return part
    const text = jsonText(value)
    const moved = arranged(JSON.parse(text), arrange)
    if (JSON.stringify(moved) === text) return part
    hasMoved = true
    return { ...part, [field]: moved }
  })
  return hasMoved ? { ...message, content } : message
}

const shapeOf = (sorted: readonly string[]) => digest(JSON.stringify(sorted))

/** The same message if its keys are in that order already. */
export const inOrder = (message: Message, order: KeyOrder): Message =>
  withKeys(message, (keys) => {
    const sorted = keys.sort()
    const places = order[shapeOf(sorted)]
    const listed = Array.isArray(places) ? places.flatMap((place) => sorted[place] ?? []) : []
    return [...new Set([...listed, ...sorted])]
  })

/** Of objects with the same keys, the first counts. Undefined if the messages have no order to keep. */
export function orderIn(messages: readonly Message[]): KeyOrder | undefined {
  const seen = new Set<string>()
  const order: Record<string, number[]> = {}
  let room = MOST_KEYS
  const note: Arrange = (keys) => {
    const sorted = [...keys].sort()
    const shape = shapeOf(sorted)
    if (!seen.has(shape) && keys.length <= room && keys.some((key, at) => key !== sorted[at])) {
      const places = new Map(sorted.map((key, at) => [key, at]))
      order[shape] = keys.map((key) => places.get(key) as number)
      room -= keys.length
    }
    seen.add(shape)
    return keys
  }
  for (const message of messages) withKeys(message, note)
  return seen.size ? order : undefined
}
