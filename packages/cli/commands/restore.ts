import type { Command } from 'commander'
import { defineCommand, flags } from '../flags.js'
import { printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import { type CopyFlags, describeCopied, replaceFlag } from './backup.js'

export function registerRestore(program: Command): void {
  const summary = 'Fill a store from a backup, under a new epoch'
  withStoreFlags(defineCommand(program, 'restore <file>', summary, ['restore monday.db --data ./data --replace']))
    .addOption(replaceFlag())
    .addOption(flags.json())
    .action(async (file: string, options: CopyFlags) => {
      const { closing, storeFor } = await import('../stores.js')
      const { explainRuin, replaceSpaces, withBackup } = await import('../backups.js')
      const { databaseIn } = await import('../../server/index.js')
      const copied = await withBackup(file, (backup) =>
        closing(storeFor(options), (store) => replaceSpaces(backup, store, { replace: !!options.replace })),
      ).catch((error) => explainRuin(error, databaseIn(options.data)))
      printData(options, copied, () => `Restored ${describeCopied(copied)}. Devices will upload what is newer.`)
    })
}
