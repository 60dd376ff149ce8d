import { existsSync, lstatSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { type Command, Option } from 'commander'
import { fail, quote } from '../../core/base/errors.js'
import type { ExportOptions } from '../../integrations/transfer/public.js'
import { type DeviceFlags, withDeviceFlags } from '../device-flags.js'
import { defineCommand, flags } from '../flags.js'
import { notify, print, printData } from '../output.js'

type Flags = DeviceFlags & ExportOptions & { json?: boolean }

export function registerExport(program: Command): void {
  const examples = [
    'export --data ~/.factweave > memory.jsonl',
    'export memory.md --url wss://memory.example.com --space u1',
  ]
  const summary = 'Write a space out: whole as JSON Lines, or readable as Markdown'
  withDeviceFlags(defineCommand(program, 'export [file]', summary, examples))
    .addOption(
      new Option('--format <format>', 'default: markdown for a file named *.md, else jsonl').choices([
        'jsonl',
        'markdown',
      ]),
    )
    .addOption(flags.schema())
    .addOption(flags.json())
    .action(runExport)
}

/** A failure leaves an earlier export whole. A link, a device or a pipe is not replaced, but written to. */
function save(file: string, text: string): void {
  const draft = lstatSync(file, { throwIfNoEntry: false })?.isFile() === false ? file : `${file}.${process.pid}.tmp`
  try {
    writeFileSync(draft, text, { mode: 0o600 })
    if (draft !== file) renameSync(draft, file)
  } finally {
    if (draft !== file) rmSync(draft, { force: true })
  }
}

async function runExport(file = '-', flags: Flags): Promise<void> {
  const { exchange, needPlace, withDevice } = await import('../device.js')
  const { exportMemory } = await import('../../integrations/transfer/public.js')
  const { replicaOf } = await import('../../core/index.js')
  const { data, url, space, format = /\.(md|markdown)$/i.test(file) ? 'markdown' : 'jsonl' } = flags
  needPlace(flags)
  if (data !== undefined && !url && !existsSync(data)) fail('not_found', `There is no folder at ${data}. Check --data.`)
  await withDevice(flags, async (memory) => {
    await exchange(memory, flags)
    const { size, tombstones } = replicaOf(memory).ledger
    if (!size && file !== '-' && statSync(file, { throwIfNoEntry: false })?.size)
      fail('not_found', `The space ${quote(space)} is empty, so ${file} was left as it is. Is --space right?`)
    if (!size) notify(`warning: the space ${quote(space)} is empty. Is --space right?`)
    const text = exportMemory(memory, { format })
    if (file === '-') return print(flags.json && format === 'markdown' ? JSON.stringify({ space, format, text }) : text)
    save(file, text)
    printData(
      flags,
      { space, format, file, records: size - tombstones, bytes: Buffer.byteLength(text) },
      ({ bytes }) => `Wrote ${bytes} bytes to ${file}.`,
    )
  })
}
