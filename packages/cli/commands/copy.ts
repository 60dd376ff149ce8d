import type { Command } from 'commander'
import { defineCommand, flags } from '../flags.js'
import { printData } from '../output.js'
import { dataFlag } from '../server-flags.js'
import type { Readable } from '../stores.js'
import { type CopyFlags, describeCopied, replaceFlag, reportDamage } from './backup.js'

export function registerCopy(program: Command): void {
  defineCommand(program, 'copy', "Copy a data folder's spaces to PostgreSQL", [
    'copy --data ./data --database-url postgres://localhost/memory',
  ])
    .addOption(dataFlag())
    .addOption(flags.databaseUrl().makeOptionMandatory())
    .addOption(replaceFlag())
    .addOption(flags.json())
    .action(async (options: CopyFlags) => {
      const { closing, readingPastDamage, storeFor } = await import('../stores.js')
      const { replaceSpaces } = await import('../backups.js')
      const copy = (sqlite: Readable) =>
        closing(storeFor(options), (postgres) =>
          replaceSpaces(sqlite, postgres, { replace: !!options.replace, mayCopyPart: true }),
        )
      const copied = await readingPastDamage({ data: options.data }, copy, copy)
      printData(options, copied, () => `Copied ${describeCopied(copied)} to PostgreSQL.`)
      reportDamage(copied, 'copy')
    })
}
