import { type Draft, idOf, isId, type Position, positionOf, RECORD_FORMAT } from '../../core/index.js'

/** Names a record from within another: by its clock alone where one writer wrote both, and otherwise by its id. */
export type Ref = number | string

export const isRef = (value: unknown): value is Ref =>
  isId(value) || (Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 32)

export const isRefs = (value: unknown): value is readonly Ref[] => Array.isArray(value) && value.every(isRef)

export function refTo(id: string, from: Position): Ref {
  const { writer, clock } = positionOf(id)
  return writer === from.writer ? clock : id
}

export const idFrom = (ref: Ref, from: Position): string => (typeof ref === 'number' ? idOf(from.writer, ref) : ref)

/** Where the next record staged on this draft will sit. */
export const nextPosition = (draft: Draft): Position => draft.staging.draft({ f: RECORD_FORMAT, t: '' })
