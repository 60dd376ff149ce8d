import { type Command, Option } from 'commander'
import { defineCommand, flags, wholeNumber } from '../flags.js'
import type { InspectFlags } from '../inspect.js'
import { withOneSource, withSourceFlags } from '../server-flags.js'

export function registerInspect(program: Command): void {
  const command = defineCommand(
    program,
    'inspect',
    "Show a space's facts, history or prompt, or list a store's spaces",
    [
      'inspect --data ./data',
      'inspect --data ./data --space u1 --key city',
      'inspect --url wss://example.com/memory --space u1 --schema schema.js --prompt',
    ],
  )
    .addOption(flags.space())
    .option('--key <key>', 'show every claim on this key, and why each wins or loses')
    .option('--history', 'show the commits, newest first')
    .option('--limit <number>', 'how many commits to show', wholeNumber(1, 1000), 50)
    .option('--cursor <cursor>', 'go on from an earlier page of the history')
    .addOption(new Option('--prompt', 'show the text that a model gets').conflicts(['history', 'key']))
    .option('--token-budget <number>', "the prompt's budget", wholeNumber(0))
    .addOption(flags.schema())
  withSourceFlags(command).action(async (options: InspectFlags) => {
    const { inspect } = await import('../inspect.js')
    await inspect(withOneSource(command, options))
  })
}
