// Times are told in the user's own offset from UTC, as it was when they asked. So the text depends on no time zone data.

import { utcOffsets } from '../conversation/marks.js'
import { type Message, type Part, questionIn, type ThreadMessage } from '../messages/message.js'
import type { Shown } from './journal.js'
import type { Line } from './pieces.js'

const TODAY = 'notice:today'
const DAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday']
/** Beyond this, a year has more than four digits. */
const LAST_MS = 253_370_764_800_000

function localTime(ms: number, offset: number) {
  const date = new Date(Math.min(Math.max(ms + offset * 60_000, 0), LAST_MS))
  const text = date.toISOString()
  const zone = offset
    ? `${offset < 0 ? '-' : '+'}${new Date(Math.abs(offset) * 60_000).toISOString().slice(11, 16)}`
    : ''
  return { day: `${DAYS[date.getUTCDay()]} ${text.slice(0, 10)}`, time: `${text.slice(11, 16)} UTC${zone}` }
}

/** Such as "Friday 2027-01-01". */
export const dayOf = (message: ThreadMessage): string => localTime(message.saidAt, utcOffsets.get(message) ?? 0).day

/** When a day ends for whoever sent the message. NaN unless it is given as YYYY-MM-DD. */
export function endOfDay(day: string, message: ThreadMessage): number {
  const start = /^\d{4}-\d\d-\d\d$/.test(day) ? Date.parse(day) : Number.NaN
  return start + 86_400_000 - (utcOffsets.get(message) ?? 0) * 60_000
}

/** Made from the message alone, so every request repeats it. Undefined for one that the app keeps, which has no time. */
export function stampOf(message: Message): Part | undefined {
  const { role, saidAt } = message as Partial<ThreadMessage>
  if (role !== 'user' || typeof saidAt !== 'number') return undefined
  const { day, time } = localTime(saidAt, utcOffsets.get(message) ?? 0)
  return { type: 'text', text: `<memory_notice>Sent ${day}, ${time}.</memory_notice>`, memory: true }
}

/** Told once a day, as a question may be answered long after it was sent. */
export function todayNotice(now: number, messages: readonly Message[], shown: Shown): Line[] {
  const question = messages[questionIn(messages)]
  const { day } = localTime(now, (question && utcOffsets.get(question)) ?? 0)
  const text = `<memory_notice>Today is ${day}.</memory_notice>`
  return shown.get(TODAY)?.[0]?.text === text ? [] : [{ id: TODAY, text }]
}
