import { fail, quote } from '../base/errors.js'
import { isMillis } from '../base/time.js'
import { idOf, isId, positionOf, type Vector } from './ids.js'

export interface Version {
  readonly vector: Vector
  readonly asOf: number
  readonly knownAt: number | undefined
  /** Tombstones within the vector when it was pinned. Any more are records that the view has lost. */
  readonly tombstones: number
}

/** The empty second field is reserved for a document name. */
const VERSION = /^v1~~(-?[0-9a-z]+)~(-?[0-9a-z]+)?~([0-9a-z]+)~([0-9a-z._]*)$/

export function formatVersion({ vector, asOf, knownAt, tombstones }: Version): string {
  const clocks = [...vector].sort((a, b) => a[0] - b[0]).map(([writer, clock]) => idOf(writer, clock))
  return ['v1', '', asOf.toString(36), knownAt?.toString(36), tombstones.toString(36), clocks.join('_')].join('~')
}

export function parseVersion(version: string): Version {
  const [matched, ...fields] = VERSION.exec(version) ?? []
  const [asOf, knownAt, tombstones = 0] = fields
    .slice(0, 3)
    .map((field) => (field ? Number.parseInt(field, 36) : undefined))
  const clocks = fields[3] ? fields[3].split('_') : []
  if (!matched || !isMillis(asOf) || !clocks.every(isId)) {
    fail('invalid_argument', `${quote(String(version))} is not a version; pass the \`version\` of a view.`)
  }
  return {
    vector: new Map(clocks.map(positionOf).map(({ writer, clock }) => [writer, clock])),
    asOf,
    knownAt,
    tombstones,
  }
}
