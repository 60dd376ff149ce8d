import type { Command } from 'commander'
import { defineCommand, flags } from '../flags.js'
import { print } from '../output.js'

export function registerScrub(program: Command): void {
  const summary =
    "Clear erased content and deleted spaces from PostgreSQL's table files; reads and writes wait meanwhile"
  defineCommand(program, 'scrub', summary, ['scrub --database-url postgres://localhost/memory'])
    .addOption(flags.databaseUrl().makeOptionMandatory())
    .addOption(flags.timeout())
    .action(async ({ databaseUrl, timeout }: { databaseUrl: string; timeout: number }) => {
      const { closing, existingDatabase } = await import('../stores.js')
      await closing(existingDatabase(databaseUrl), (store) => store.scrub({ timeoutMs: timeout }))
      print("Cleared the table's files. The write-ahead log, its archives and backups may still hold erased content.")
    })
}
