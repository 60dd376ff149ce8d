import { fail, quote } from '../base/errors.js'
import { isMillis } from '../base/time.js'
import { type Abridged, idOf, isId, parseClocks } from './ids.js'

export interface Version extends Abridged {
  readonly asOf: number
  readonly knownAt: number | undefined
  /** Tombstones within the vector when it was pinned. Any more are records that the view has lost. */
  readonly tombstones: number
}

/** The empty second field is reserved for a document name. Format 2 ends with a baseline. */
const VERSION = /^v([12])~~(-?[0-9a-z]+)~(-?[0-9a-z]+)?~([0-9a-z]+)~([0-9a-z._]*)(?:~(.*))?$/

export function formatVersion({ baseline, vector, asOf, knownAt, tombstones }: Version): string {
  const clocks = [...vector].sort((a, b) => a[0] - b[0]).map(([writer, clock]) => idOf(writer, clock))
  const fields = ['', asOf.toString(36), knownAt?.toString(36), tombstones.toString(36), clocks.join('_')].join('~')
  return baseline ? `v2~${fields}~${baseline}` : `v1~${fields}`
}

export function parseVersion(version: string): Version {
  const [matched, format, ...fields] = VERSION.exec(version) ?? []
  const [asOf, knownAt, tombstones = 0] = fields
    .slice(0, 3)
    .map((field) => (field ? Number.parseInt(field, 36) : undefined))
  const clocks = fields[3] ? fields[3].split('_') : []
  const baseline = fields[4]
  const fitsFormat = format === '2' ? isId(baseline) : baseline === undefined
  if (!matched || !fitsFormat || !isMillis(asOf) || !clocks.every(isId)) {
    fail('invalid_argument', `${quote(String(version))} is not a version; pass the \`version\` of a view.`)
  }
  return { baseline, vector: parseClocks(clocks), asOf, knownAt, tombstones }
}
