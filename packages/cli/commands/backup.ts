import { type Command, Option } from 'commander'
import type { Copied } from '../backups.js'
import { EXIT } from '../exit-codes.js'
import { defineCommand, flags } from '../flags.js'
import { inert, notify, printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import type { StoreFlags } from '../stores.js'

export type CopyFlags = StoreFlags & { json?: boolean; replace?: boolean }

export const replaceFlag = () => new Option('--replace', 'discard the spaces that the store holds now')

export const describeCopied = ({ spaces, bytes }: Copied) =>
  `${spaces} space${spaces === 1 ? '' : 's'} (${bytes} bytes)`

export function registerBackup(program: Command): void {
  const examples = ['backup monday.db --data ./data', 'backup monday.db --database-url postgres://localhost/memory']
  withStoreFlags(defineCommand(program, 'backup <file>', 'Copy every space to a file while the server runs', examples))
    .addOption(flags.json())
    .action(async (file: string, options: CopyFlags) => {
      const { closing, existingStore } = await import('../stores.js')
      const { backUp } = await import('../backups.js')
      const copied = await closing(existingStore(options), (store) => backUp(store, file))
      printData(options, copied, () => `Wrote ${describeCopied(copied)} to ${file}.`)
      for (const space of copied.damaged) {
        notify(`error: The space "${inert(space)}" has a damaged entry. The backup holds only what came before it.`)
        process.exitCode = EXIT.failed
      }
    })
}
