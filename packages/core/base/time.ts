import { fail, quote } from './errors.js'

/** A `Date`, an ISO 8601 string or epoch milliseconds. */
export type Time = Date | string | number

const ISO = /^((?:[+-]\d{2})?\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/

export function isMillis(value: unknown): value is number {
  return Number.isInteger(value) && Math.abs(value as number) <= 8.64e15
}

/** A string with no offset is read as UTC, so that it means the same on every device. */
function parseIso(text: string): number {
  const [, day = '', clock = '00:00', zone = 'Z'] = ISO.exec(text) ?? []
  // Engines roll 30 February over into March.
  if (new Date(`${day}T00:00Z`).getUTCDate() !== Number(day.slice(-2))) return Number.NaN
  return Date.parse(`${day}T${clock}${zone.replace(/(\d\d)(\d\d)/, '$1:$2')}`)
}

export function toMillis(time: Time, name: string): number {
  const millis =
    typeof time === 'string'
      ? parseIso(time)
      : typeof time === 'number' || time instanceof Date
        ? Math.floor(+time)
        : null
  return isMillis(millis)
    ? millis
    : fail('invalid_argument', `${name} is ${quote(String(time))}; give a Date, an ISO string or epoch milliseconds.`)
}
