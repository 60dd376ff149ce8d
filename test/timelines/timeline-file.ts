import { readFileSync } from 'node:fs'
import { z } from 'zod'

const operation = z.object({
  op: z.enum(['set', 'retract', 'add', 'remove', 'increment']),
  key: z.string(),
  value: z.json().optional(),
})

/** A space for the T and an offset with no colon are common, and leave no doubt about the instant. */
const time = z
  .string()
  .transform((text) => text.replace(' ', 'T').replace(/([+-]\d\d)(\d\d)$/, '$1:$2'))
  .pipe(z.iso.datetime({ offset: true, error: 'Give a time with its zone, such as 2025-06-01T09:30:00Z.' }))

const message = z.object({ at: time, ops: z.array(operation).default([]) })

const answer = z.union([
  z.object({ key: z.string(), members: z.array(z.json()) }),
  z.object({ prefix: z.string(), entries: z.record(z.string(), z.json()) }),
  z.object({ prefix: z.string(), sum: z.number() }),
  z.object({ key: z.string(), value: z.json() }),
])

const timeline = z.object({
  name: z.string().optional(),
  sessions: z.array(z.object({ messages: z.array(message) })),
  expected: z.array(answer).min(1),
})

export type Timeline = z.output<typeof timeline>
export type Answer = z.output<typeof answer>

/** Windows tools save JSON with a byte order mark, and some of them as UTF-16. */
function decode(bytes: Buffer): string {
  const encoding = { 65534: 'utf-16le', 65279: 'utf-16be' }[bytes.length > 1 ? bytes.readUInt16BE() : 0] ?? 'utf-8'
  return new TextDecoder(encoding, { fatal: true }).decode(bytes)
}

export function readTimeline(file: string): Timeline {
  let json: unknown
  try {
    json = JSON.parse(decode(readFileSync(file)))
  } catch (error) {
    throw new Error(`Cannot read ${file} as JSON: ${error.message}`)
  }
  const { data, error } = timeline.safeParse(json)
  if (data) return data
  const [{ path, message: problem }] = error.issues
  throw new Error(`${file} is not a timeline: at ${path.join('.') || 'the top'}: ${problem}`)
}
