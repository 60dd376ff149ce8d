import type { Command } from 'commander'
import type { ExpiryPolicy, ExpiryReport } from '../../server/feed/expiry.js'
import { EXIT } from '../exit-codes.js'
import { expiryPolicy } from '../expiry-policy.js'
import { defineCommand, flags } from '../flags.js'
import { inert, notify, printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import type { StoreFlags } from '../stores.js'

type ExpireFlags = StoreFlags & { schema?: string; dryRun?: boolean; json?: boolean }

function describe({ spaces, expired }: Omit<ExpiryReport, 'failed'>, dryRun = false): string {
  const lines = expired.map(({ space, records }) => {
    const counts = Object.entries(records).map(([type, count]) => `${count} ${type}`)
    return inert(`${space}: ${counts.join(', ')}`)
  })
  return [...lines, `${dryRun ? 'Would prune' : 'Pruned'} ${expired.length} of ${spaces} spaces.`].join('\n')
}

export function registerExpire(program: Command): void {
  const command = defineCommand(program, 'expire', 'Prune what is older than a policy allows, in every space', [
    'expire threads=90d,claims=365d --data ./data --dry-run',
  ])
    .argument('<policy>', 'ages for any of claims, notes, journals and threads', expiryPolicy)
    .option('--dry-run', 'report what would go, and change nothing')
  withStoreFlags(command)
    .addOption(flags.schema())
    .addOption(flags.json())
    .action(async (policy: ExpiryPolicy, options: ExpireFlags) => {
      const { closing, existingStore } = await import('../stores.js')
      const { loadSchema } = await import('../load-schema.js')
      const { createServer } = await import('../../server/index.js')
      const { dryRun } = options
      const schema = options.schema === undefined ? undefined : await loadSchema(options.schema)
      const server = await createServer({ store: existingStore(options), schema, auth: false, onError() {} })
      const report = await closing(server, () => server.expireNow(policy, { dryRun }))
      const failed = report.failed.map(({ space, error: { code, message } }) => ({ space, code, message }))
      printData(options, { ...report, failed }, (data) => describe(data, dryRun))
      for (const { space, message } of failed) notify(`error: ${inert(`${space}: ${message}`)}`)
      if (failed.length) process.exitCode = EXIT.failed
    })
}
