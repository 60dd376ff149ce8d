import { createReadStream, existsSync, statSync } from 'node:fs'
import { basename } from 'node:path'
import { type Command, Option } from 'commander'
import { FactweaveError, fail } from '../../core/base/errors.js'
import { SOURCES } from '../../core/index.js'
import {
  DEFAULT_MAX_ITEMS,
  IMPORT_FORMATS,
  type ImportOptions,
  type ImportSummary,
  MOST_IMPORT_BYTES,
} from '../../integrations/transfer/summary.js'
import { type DeviceFlags, withDeviceFlags } from '../device-flags.js'
import { defineCommand, flags, wholeNumber } from '../flags.js'
import { inert, notify, printData } from '../output.js'

type Flags = DeviceFlags &
  Pick<ImportOptions, 'format' | 'name' | 'dryRun' | 'source' | 'user' | 'allowErasure' | 'maxItems'> & {
    json?: boolean
  }

export function registerImport(program: Command): void {
  const examples = ['import memory.jsonl --data ~/.factweave', 'import agent.af --data ~/.factweave --dry-run --json']
  const summary =
    'Bring in a Letta agent, an MCP graph, a Mem0 list, Markdown, a JSON object or an export ("-" reads standard input)'
  withDeviceFlags(defineCommand(program, 'import <file>', summary, examples))
    .option('--dry-run', 'check the file and count, but write nothing')
    .addOption(new Option('--format <format>', 'the format, if it is not detected').choices(IMPORT_FORMATS))
    .addOption(
      new Option('--source <source>', 'how far to trust it (default: by format)').choices([...SOURCES].reverse()),
    )
    .option('--name <path>', "the path to keep a Markdown document under (default: the file's name)")
    .option('--user <id>', "whose memories to take, from a Mem0 list of several users'")
    .option('--allow-erasure', "let an export's erase records delete what the memory holds now")
    .option(
      '--max-items <count>',
      `the most facts, messages, lines or records to take (default: ${DEFAULT_MAX_ITEMS}; of an export, all that fit the heap)`,
      wholeNumber(1),
    )
    .addOption(flags.schema())
    .addOption(flags.json())
    .action(runImport)
}

async function readInput(file: string): Promise<Uint8Array> {
  if (file !== '-' && statSync(file, { throwIfNoEntry: false })?.isDirectory())
    fail('invalid_argument', `${file} is a folder. \`factweave sync --once\` brings in a folder of Markdown.`)
  if (file !== '-' && !existsSync(file)) fail('not_found', `There is no file at ${file}.`)
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
    chunks.push(chunk)
    bytes += chunk.length
    // One chunk past the limit is enough for the importer to refuse it.
    if (bytes > MOST_IMPORT_BYTES) break
  }
  return Buffer.concat(chunks)
}

function describe({ format, dryRun, found, added, unchanged, warnings }: ImportSummary): string {
  const counts = Object.entries(found).map(
    ([kind, count]) => `${count} ${count === 1 ? kind.replace(/ies$/, 'y').replace(/s$/, '') : kind}`,
  )
  return [
    `Read as ${format}: ${counts.join(', ') || 'nothing'}.`,
    `${dryRun ? 'Dry run: would add' : 'Added'} ${added}; ${unchanged} already there.`,
    ...warnings.map((warning) => `warning: ${inert(warning)}`),
  ].join('\n')
}

/** A line for each tenth, on standard error. */
function progressReporter(): ImportOptions['onProgress'] {
  let reported = 0
  return ({ done, total }) => {
    const tenths = Math.floor((10 * done) / total)
    if (tenths > reported) notify(`${10 * tenths}% (${done} of ${total})`)
    reported = tenths
  }
}

async function runImport(file: string, flags: Flags): Promise<void> {
  const { trackDelivery, exchange, keptHere, needPlace, onlyActorOf, withDevice } = await import('../device.js')
  const { importMemory } = await import('../../integrations/transfer/public.js')
  const { dryRun, name = file === '-' ? undefined : basename(file) } = flags
  if (!dryRun) needPlace(flags)
  const content = await readInput(file)
  // Opening a folder would create it.
  const data = dryRun && !existsSync(flags.data ?? '') ? undefined : flags.data
  await withDevice({ ...flags, data }, async (memory) => {
    // With a copy on this machine, a server that is away does not stop the import.
    const away = await exchange(memory, flags).catch((error) => {
      if (dryRun || data === undefined || error.code !== 'timeout') throw error
      return error
    })
    const deliver = trackDelivery(memory, flags)
    const options = { ...flags, name, onlyActor: onlyActorOf(memory), onProgress: progressReporter() }
    const summary = await importMemory(memory, content, options).catch((error) => {
      // Only the wait for the storage comes after the write.
      const isInput =
        error instanceof FactweaveError && /^(malformed|invalid_|limit_|unsupported_|not_found|wrong_)/.test(error.code)
      throw isInput ? new FactweaveError(error.code, inert(`${file}: ${error.message} Nothing was imported.`)) : error
    })
    printData(flags, summary, describe)
    if (away) keptHere(away)
    await deliver().catch(data === undefined ? undefined : keptHere)
  })
}
