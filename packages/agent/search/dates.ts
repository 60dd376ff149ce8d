const MONTHS = 'January February March April May June July August September October November December'.split(' ')
const DAY = '(\\d{1,2})(?:st|nd|rd|th)?'
const WRITTEN = new RegExp(`\\b(?:${DAY} (?:of )?)?(${MONTHS.join('|')})\\b(?: ${DAY}\\b)?(?:,? (\\d{4})\\b)?`, 'i')
const ISO = /\b(\d{4})-(\d\d)(?:-(\d\d))?/
const IN_A_PHRASE = new RegExp(` (?:(?:in|on|of|during) )?(?:${WRITTEN.source}|${ISO.source})`, 'gi')
const ASKS_WHEN = /^\W*when\b|\b(?:how long|(?:what|which) (?:year|month|day|date))\b/i
const TELLS_WHEN =
  /\b(?:yesterday|today|tonight|tomorrow|recently|last|next|ago|since|(?:week|weekend|month|year)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b/i

const DAY_MS = 86_400_000
/** People tell of an event for some days after it. */
const TOLD_WITHIN_MS = 7 * DAY_MS

function parse(query: string): { year: number; month: number; day: number } | undefined {
  const iso = ISO.exec(query)
  if (iso) return { year: Number(iso[1]), month: Number(iso[2]) - 1, day: Number(iso[3]) }
  const [whole, dayBefore, name, dayAfter, year] = WRITTEN.exec(query) ?? []
  if (!name || whole === 'may' || whole === 'march') return undefined
  const month = MONTHS.findIndex((known) => known.toLowerCase() === name.toLowerCase())
  return { year: Number(year), month, day: Number(dayBefore ?? dayAfter) }
}

/** The query without a date that has a day or a year. A month alone may be somebody's name. */
export const withoutDate = (query: string): string =>
  query.replace(IN_A_PHRASE, (phrase) => (/\d/.test(phrase) ? '' : phrase))

export const asksWhen = (query: string): boolean => ASKS_WHEN.test(query)

/** Whether a text places something in time, in English. */
export const tellsWhen = (text: string): boolean => TELLS_WHEN.test(text)

/** If the query names a day or a month, a test of whether something said at a time could be about it. In UTC. */
export function periodIn(query: string): ((saidAt: number) => boolean) | undefined {
  const date = parse(query)
  if (!date) return undefined
  const { month, day } = date
  return (saidAt) => {
    const year = date.year || new Date(saidAt).getUTCFullYear()
    const end = day ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1)
    return Date.UTC(year, month, day || 1) <= saidAt && saidAt < end + TOLD_WITHIN_MS
  }
}
