import { type Unreadable, unreadable } from '../../core/index.js'
import { EXIT } from '../exit-codes.js'
import { loadSchema } from '../load-schema.js'
import { inert, printData, table } from '../output.js'
import { readSpaces, type SourceFlags } from '../read-spaces.js'
import { compareSchemas } from './compare-schemas.js'

export interface CheckFlags extends SourceFlags {
  schema: string
  from?: string
  json?: boolean
}

const LONGEST_EXAMPLE = 60
const WHY = { undeclared: 'not declared', kind: 'of another kind', type: 'of another type' }

function shown(value: unknown): string {
  const text = JSON.stringify(value) ?? ''
  return text.length > LONGEST_EXAMPLE ? `${text.slice(0, LONGEST_EXAMPLE)}…` : text
}

async function checkSchemas(options: CheckFlags, from: string): Promise<boolean> {
  const findings = await compareSchemas(await loadSchema(from), await loadSchema(options.schema))
  const lines = findings.map(({ level, key, message, example }) =>
    inert(`${level}: ${key}: ${message}${example === undefined ? '' : ` For example: ${shown(example)}`}`),
  )
  printData(options, { findings }, () => lines.join('\n') || 'Each version reads what the other writes to its keys.')
  return findings.every(({ level }) => level !== 'error')
}

async function checkSpaces(options: CheckFlags): Promise<boolean> {
  const found: (Unreadable & { space: string })[] = []
  let spaces = 0
  await readSpaces(options, 'on-demand', (memory) => {
    spaces++
    for (const one of unreadable(memory)) found.push({ space: memory.space, ...one })
  })
  const rows = found.map(({ space, key, reason, claims }) => [
    space,
    key,
    WHY[reason],
    claims.length,
    shown(claims[0]?.value),
  ])
  printData(options, { spaces, unreadable: found }, () =>
    rows.length
      ? table([['space', 'key', 'unreadable as', 'values', 'for example'], ...rows])
      : `The schema reads every value in ${spaces === 1 ? 'the space' : `${spaces} spaces`}.`,
  )
  return !found.length
}

export async function check(options: CheckFlags): Promise<void> {
  const isSound = await (options.from === undefined ? checkSpaces(options) : checkSchemas(options, options.from))
  if (!isSound) process.exitCode = EXIT.failed
}
