import { isName, isObject } from '../../core/index.js'
import type { LivePart } from './types.js'

export function isLivePart(part: unknown): part is LivePart {
  if (!isObject(part)) return false
  if (part.type === 'text' || part.type === 'thinking') return typeof part.text === 'string'
  if (part.type === 'tool-call') return isName(part.id) && isName(part.name) && typeof part.input === 'string'
  return part.type === 'tool-result' && isName(part.id)
}

/** The parts with one more piece. Text and a call's input grow, and a tool's progress replaces what it last showed. */
export function withPiece(parts: readonly LivePart[], piece: LivePart): LivePart[] {
  const at = 'id' in piece ? parts.findIndex((one) => one.type === piece.type && one.id === piece.id) : parts.length - 1
  const last = parts[at]
  if (last?.type !== piece.type) return [...parts, piece]
  let part = piece
  if ('text' in last && 'text' in piece) part = { ...last, text: last.text + piece.text }
  else if ('input' in last && 'input' in piece) part = { ...last, input: last.input + piece.input }
  return parts.map((one, index) => (index === at ? part : one))
}

/** What is kept of a step that has not ended by itself. A call that was never made is left out. */
export const spokenIn = (parts: readonly LivePart[]) =>
  parts.flatMap((part) => ('text' in part && part.text ? { type: part.type, text: part.text } : []))
