import { type Command, Option } from 'commander'
import type { Copied } from '../backups.js'
import { EXIT } from '../exit-codes.js'
import { defineCommand, flags } from '../flags.js'
import { inert, notify, printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import type { Readable, StoreFlags } from '../stores.js'

export type CopyFlags = StoreFlags & { json?: boolean; replace?: boolean }

export const replaceFlag = () => new Option('--replace', 'discard the spaces that the store holds now')

export const describeCopied = ({ spaces, bytes }: Copied) =>
  `${spaces} space${spaces === 1 ? '' : 's'} (${bytes} bytes)`

export function reportDamage({ damaged, lostRevocations, lostDeletions }: Copied, result: 'backup' | 'copy'): void {
  for (const space of damaged)
    notify(`error: The space "${inert(space)}" has a damaged entry. The ${result} holds only what came before it.`)
  if (lostRevocations)
    notify(`error: The revocations are damaged, and the ${result} holds none. Revoke those tokens again.`)
  if (lostDeletions)
    notify(`error: The ${result} does not say which spaces were deleted. If any was, delete it again after a restore.`)
  if (damaged.length || lostRevocations || lostDeletions) process.exitCode = EXIT.failed
}

export function registerBackup(program: Command): void {
  const examples = ['backup monday.db --data ./data', 'backup monday.db --database-url postgres://localhost/memory']
  withStoreFlags(defineCommand(program, 'backup <file>', 'Copy every space to a file while the server runs', examples))
    .addOption(flags.json())
    .action(async (file: string, options: CopyFlags) => {
      const { readingPastDamage } = await import('../stores.js')
      const { backUp } = await import('../backups.js')
      const write = (store: Readable) => backUp(store, file)
      const copied = await readingPastDamage(options, write, write)
      printData(options, copied, () => `Wrote ${describeCopied(copied)} to ${file}.`)
      reportDamage(copied, 'backup')
    })
}
