import type { Command } from 'commander'
import { defineCommand, flags } from '../flags.js'
import { printData } from '../output.js'
import { dataFlag } from '../server-flags.js'
import { type CopyFlags, describeCopied, replaceFlag } from './backup.js'

export function registerCopy(program: Command): void {
  defineCommand(program, 'copy', "Copy a data folder's spaces to PostgreSQL", [
    'copy --data ./data --database-url postgres://localhost/memory',
  ])
    .addOption(dataFlag())
    .addOption(flags.databaseUrl().makeOptionMandatory())
    .addOption(replaceFlag())
    .addOption(flags.json())
    .action(async (options: CopyFlags) => {
      const { closing, existingStore, storeFor } = await import('../stores.js')
      const { replaceSpaces } = await import('../backups.js')
      const copied = await closing(existingStore({ data: options.data }), (sqlite) =>
        closing(storeFor(options), (postgres) => replaceSpaces(sqlite, postgres, !!options.replace)),
      )
      printData(options, copied, () => `Copied ${describeCopied(copied)} to PostgreSQL.`)
    })
}
