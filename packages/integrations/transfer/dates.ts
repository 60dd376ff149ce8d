import { quote, toMillis } from '../../core/index.js'

/** A value in a file, which can say what is wrong with it. */
interface Field {
  readonly value: unknown
  refuse(problem: string): never
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ')
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /
const CLOCK =
  /(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)? ?(?:z|utc|gmt)? ?(?:([+-]\d\d)(?::?(\d\d))?)?(?: \([\w ]+\))?$/

const LONGEST_DATE = 1000
const DAY_MS = 86_400_000

const pad = (number: number | string) => String(number).padStart(2, '0')
const monthOf = (name: string) => MONTHS.findIndex((month) => name.length > 2 && month.startsWith(name)) + 1

/** Year, month and day, or undefined. */
function dayOf(text: string, node: Field): (string | number)[] | undefined {
  const parts =
    /^(\d{4})(\d\d)(\d\d)$/.exec(text)?.slice(1) ?? text.replace(/(\d)(st|nd|rd|th)\b/, '$1').split(/[-/., ]+/)
  const [first = '', second = '', third = ''] = parts
  if (parts.length !== 3) return undefined
  if (first.length === 4 && !monthOf(first)) return [first, monthOf(second) || second, third]
  if (third.length !== 4) return undefined
  if (monthOf(first)) return [third, monthOf(first), second]
  if (monthOf(second)) return [third, monthOf(second), first]
  if (+first <= 12 && +second <= 12 && +first !== +second)
    node.refuse(`is ${quote(String(node.value))}, where either number could be the month. Write it as YYYY-MM-DD`)
  return +first > 12 ? [third, second, first] : [third, first, second]
}

function isoOf(given: string, node: Field): string {
  const text = given
    .toLowerCase()
    .replace(/\s+/g, ' ')
    .replace(WEEKDAY, '')
    .replace(/^(\d{8}t\d\d)(\d\d)(\d\d)/, '$1:$2:$3')
  const clock = CLOCK.exec(text)
  const [, hour = '0', minute = '00', second = '00', fraction = '0', half, zone, zoneMinutes = '00'] = clock ?? []
  const [year, month = '', day = ''] = dayOf(text.slice(0, clock?.index), node) ?? []
  const hours = half ? (+hour % 12) + (half === 'pm' ? 12 : 0) : hour
  return `${year}-${pad(month)}-${pad(day)}T${pad(hours)}:${minute}:${second}.${fraction}${zone ? `${zone}:${zoneMinutes}` : 'Z'}`
}

/** Seconds, milliseconds, microseconds or nanoseconds: only one of them gives a date from 1973 to 5138. */
function epochMillis(number: number): number {
  const unit = [1e-3, 1, 1e3, 1e6].find((perMilli) => number / perMilli >= 1e11 && number / perMilli < 1e14)
  return unit ? Math.round(number / unit) : Number.NaN
}

/** A time as exporters and people spell it, in epoch milliseconds. One with no zone is UTC, as in Python's exports. */
export function timeOf(node: Field): number | undefined {
  const { value } = node
  if (value === undefined || value === null || value === '') return undefined
  if (typeof value !== 'number' && typeof value !== 'string') return node.refuse('must be a string')
  const text = String(value).trim()
  const time = /^\d{9,}(\.\d+)?$/.test(text) ? epochMillis(Number(text)) : isoOf(text.slice(0, LONGEST_DATE), node)
  try {
    return toMillis(time, 'time')
  } catch {
    return node.refuse(`is ${quote(text)}, which is not a date that can be read. Write it like 2026-01-15T10:30:00Z`)
  }
}

/** When something ends. A day with no time of day lasts to its end. */
export function endOf(node: Field): number | undefined {
  const time = timeOf(node)
  const hasClock = /^\d{9}|\d:\d\d|\dt\d/i.test(String(node.value).trim())
  return time === undefined || hasClock ? time : time + DAY_MS
}
