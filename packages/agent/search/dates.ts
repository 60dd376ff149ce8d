const MONTHS = 'January February March April May June July August September October November December'.split(' ')
const DAY = '(\\d{1,2})(?:st|nd|rd|th)?'
const WRITTEN = new RegExp(`\\b(?:${DAY} (?:of )?)?(${MONTHS.join('|')})\\b(?: ${DAY}\\b)?(?:,? (\\d{4})\\b)?`, 'i')
const ISO = /\b(\d{4})-(\d\d)(?:-(\d\d))?/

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
