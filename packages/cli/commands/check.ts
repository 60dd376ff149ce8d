import type { Command } from 'commander'
import type { CheckFlags } from '../check/check.js'
import { defineCommand, flags } from '../flags.js'
import { withOneSource, withSourceFlags } from '../server-flags.js'

export function registerCheck(program: Command): void {
  const command = defineCommand(
    program,
    'check',
    'Say what a new schema could not read: of an earlier schema, or of what is stored',
    [
      'check --schema v2.js --from v1.js',
      'check --schema v2.js --data ./data',
      'check --schema v2.js --data ./data --space u1',
    ],
  )
    .addOption(flags.schema().makeOptionMandatory())
    .option('--from <module>', 'the schema that has shipped; without it, stored spaces are checked')
    .addOption(flags.space())
  withSourceFlags(command).action(async (options: CheckFlags) => {
    const { check } = await import('../check/check.js')
    await check(withOneSource(command, options))
  })
}
