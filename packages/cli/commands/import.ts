import { existsSync } from 'node:fs'
import { basename } from 'node:path'
import { type Command, Option } from 'commander'
import { FactweaveError } from '../../core/base/errors.js'
import { SOURCES } from '../../core/index.js'
import {
  DEFAULT_MAX_ITEMS,
  IMPORT_FORMATS,
  type ImportOptions,
  type ImportSummary,
} from '../../integrations/transfer/summary.js'
import { type DeviceFlags, withDeviceFlags } from '../device-flags.js'
import { defineCommand, flags, wholeNumber } from '../flags.js'
import { inert, notify, printData } from '../output.js'

type Flags = DeviceFlags &
  Pick<ImportOptions, 'format' | 'name' | 'dryRun' | 'source' | 'user' | 'allowErasure' | 'maxItems'> & {
    json?: boolean
  }

export function registerImport(program: Command): void {
  const examples = [
    'import chatgpt-export.zip --url wss://memory.example.com --space u1',
    'import memory.jsonl --data ~/.factweave',
    'import agent.af --data ~/.factweave --dry-run --json',
  ]
  const summary =
    'Bring in a ChatGPT or Claude export, a Letta agent, an MCP graph, a Mem0 list, Markdown, a JSON object or a factweave export ("-" reads standard input)'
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

const MB = 1e6

/** A line for each tenth, on standard error. */
function progressReporter(inBytes: boolean): ImportOptions['onProgress'] {
  let reported = 0
  return ({ done, total }) => {
    const tenths = inBytes && total < MB ? 0 : Math.floor((10 * done) / total)
    const counts = inBytes ? `${(done / MB).toFixed(1)} of ${(total / MB).toFixed(1)} MB` : `${done} of ${total}`
    if (tenths > reported) notify(`${10 * tenths}% (${counts})`)
    reported = tenths
  }
}

/** Only the waits for the storage and the server come after the first write. */
function blame(file: string): (error: unknown) => never {
  return (error) => {
    const isInput =
      error instanceof FactweaveError &&
      !(error.cause instanceof FactweaveError) &&
      /^(malformed|invalid_|limit_|unsupported_|not_found|wrong_)/.test(error.code)
    throw isInput ? new FactweaveError(error.code, inert(`${file}: ${error.message} Nothing was imported.`)) : error
  }
}

async function runImport(file: string, flags: Flags): Promise<void> {
  const { keptHere, needPlace } = await import('../device.js')
  const { inputAt } = await import('../import-input.js')
  const { readAll } = await import('../../integrations/transfer/byte-source.js')
  const { chatsIn } = await import('../../integrations/transfer/chats/find-chats.js')
  const { nodeUnpacker } = await import('../../integrations/transfer/chats/node-unpacker.js')
  if (!flags.dryRun) needPlace(flags)
  const input = await inputAt(file, flags)
  const found = await chatsIn(input, flags, nodeUnpacker).catch(blame(file))
  if (!('files' in found))
    return importWhole(file, input instanceof URL ? await readAll(found).catch(blame(file)) : input, flags)
  const { importChatsAt } = await import('../import-chats.js')
  const options = { ...flags, onProgress: progressReporter(true) }
  const { summary, away } = await importChatsAt(flags, found, options, blame(file))
  printData(flags, summary, describe)
  if (away) keptHere(away)
}

async function importWhole(file: string, content: Uint8Array, flags: Flags): Promise<void> {
  const { trackDelivery, exchange, keptHere, onlyActorOf, withDevice } = await import('../device.js')
  const { importMemory } = await import('../../integrations/transfer/public.js')
  const { dryRun, name = file === '-' ? undefined : basename(file) } = flags
  // Opening a folder would create it.
  const data = dryRun && !existsSync(flags.data ?? '') ? undefined : flags.data
  await withDevice({ ...flags, data }, async (memory) => {
    // With a copy on this machine, a server that is away does not stop the import.
    const away = await exchange(memory, flags).catch((error) => {
      if (dryRun || data === undefined || error.code !== 'timeout') throw error
      return error
    })
    const deliver = trackDelivery(memory, flags)
    const options = { ...flags, name, onlyActor: onlyActorOf(memory), onProgress: progressReporter(false) }
    printData(flags, await importMemory(memory, content, options).catch(blame(file)), describe)
    if (away) keptHere(away)
    await deliver().catch(data === undefined ? undefined : keptHere)
  })
}
