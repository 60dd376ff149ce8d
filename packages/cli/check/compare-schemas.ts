// Two schemas are compared by trial: one writes samples of its types, and the other reads them as an app would.

import {
  type Declaration,
  type FactweaveError,
  type KeyVersion,
  type Memory,
  type Schema,
  unreadable,
} from '../../core/index.js'
import { openMemory } from '../../index.node.js'
import { samplesOf } from './samples.js'

export interface Finding {
  readonly key: string
  /** An error hides or changes what users have stored. A warning may, or concerns only the earlier version. */
  readonly level: 'error' | 'warning'
  readonly message: string
  readonly example?: unknown
}

type Flaw = Omit<Finding, 'key'>

/** Stands for whatever a pattern's `*` may. */
const ANY_NAME = '\u{e000}'

const open = (schema: Schema) =>
  openMemory<Schema>({ schema: { ...schema, invariants: [] }, space: 'check', source: 'stated' })

function write(memory: Memory, key: string, { kind }: Declaration, value: unknown): void {
  if (kind === 'set') memory.add(key, value)
  else if (kind === 'list') memory.append(key, value)
  else if (kind === 'counter') memory.increment(key, value as number)
  else memory.set(key, value)
}

const samplesFor = ({ type, kind }: Declaration) => (type ? samplesOf(type) : kind === 'text' ? ['text'] : [1, 0, -1])

/** The first sample that the reader cannot read, or whose `down` fails. */
async function firstLost(
  writer: Schema,
  reader: Schema,
  key: string,
): Promise<{ example: unknown; cause?: string } | undefined> {
  const declaration = writer.declarationOf(key) as Declaration
  for (const example of samplesFor(declaration)) {
    const [writing, reading] = await Promise.all([open(writer), open(reader)])
    try {
      write(writing, key, declaration, example)
      reading.merge(writing.changes())
      if (unreadable(reading).length) return { example }
    } catch (error) {
      // By name, as a schema module may hold another copy of the class.
      if ((error as Error).name !== 'FactweaveError') throw error
      if ((error as FactweaveError).code === 'invalid_schema') return { example, cause: (error as Error).message }
    } finally {
      await Promise.all([writing.close(), reading.close()])
    }
  }
  return undefined
}

function versionsIn(schema: Schema, key: string): readonly KeyVersion[] {
  const declaration = schema.declarationOf(key)
  return schema.lineageOf?.(key)?.versions ?? (declaration ? [{ name: key, declaration, generation: 0 }] : [])
}

const storedName = (schema: Schema, key: string) => schema.lineageOf?.(key)?.names[0] ?? key

function flawInSteps(from: Schema, to: Schema, key: string): string | undefined {
  const [before, after] = [versionsIn(from, key), versionsIn(to, key)]
  const [old, next] = [before.at(-1)?.declaration.kind, after.at(-1)?.declaration.kind]
  if (!next) return 'It is no longer declared. If it was renamed, give the new key `was: { key }`.'
  if (!after.some(({ declaration }) => declaration.kind === old))
    return `It was a ${old} and is now a ${next}. Only a fact can become a set, with \`was: { as }\`.`
  const isKept = (one: KeyVersion) =>
    after.some(
      ({ declaration, generation }) => declaration.kind === one.declaration.kind && generation === one.generation,
    )
  if (storedName(from, key) !== storedName(to, key) || !before.every(isKept))
    return 'Its `was` has lost or changed a step. Keep the steps for good, and add new ones at the end.'
  return undefined
}

async function flawsOf(from: Schema, to: Schema, key: string): Promise<Flaw[]> {
  const inSteps = flawInSteps(from, to, key)
  if (inSteps) return [{ level: 'error', message: inSteps }]
  const flaws: Flaw[] = []
  const [before, after] = [versionsIn(from, key), versionsIn(to, key)]
  const conversions = (versions: readonly KeyVersion[]) => versions.filter(({ up }) => up).length
  const lost = await firstLost(from, to, key)
  if (lost && !lost.cause && conversions(after) > conversions(before)) {
    const message = 'Its `up` gives no value for some that the old type allows. Check the stored spaces.'
    flaws.push({ level: 'warning', message, example: lost.example })
  } else if (lost && !lost.cause) {
    const message = 'The new type rejects values that the old one allows. Give it `was: { as, up }`.'
    flaws.push({ level: 'error', message, example: lost.example })
  } else if (!samplesFor(from.declarationOf(key) as Declaration).length)
    flaws.push({
      level: 'warning',
      message: 'No sample fits its old type, so it was not tried. Check the stored spaces.',
    })

  const unseen = await firstLost(to, from, to.lineageOf?.(key)?.key ?? key)
  const message = unseen?.cause ?? 'The earlier version cannot read new writes like the example.'
  if (unseen) flaws.push({ level: unseen.cause ? 'error' : 'warning', message, example: unseen.example })
  return flaws
}

/** What `to` could not read of what `from` stores, and the reverse. Sorted by key. */
export async function compareSchemas(from: Schema, to: Schema): Promise<Finding[]> {
  // A new key or pattern may take over part of an old pattern.
  const names = [...new Set([from, to].flatMap((schema) => Object.keys(schema.keys)))].sort()
  const findings: Finding[] = []
  for (const name of names) {
    const key = name.replace(/\*$/, ANY_NAME)
    if (from.declarationOf(key))
      findings.push(...(await flawsOf(from, to, key)).map((flaw) => ({ key: name, ...flaw })))
  }
  return findings
}
