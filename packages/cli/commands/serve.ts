import { type Command, InvalidArgumentError } from 'commander'
import { expiryPolicy } from '../expiry-policy.js'
import { defineCommand, duration, flags, setting, wholeNumber } from '../flags.js'
import type { ServeFlags } from '../run-server.js'
import { dataFlag, secretFlag } from '../server-flags.js'

/** A list may be given by repeating the flag or, as the environment needs, with commas. */
const commaList = (text: string, earlier: string[] = []) => [...earlier, ...text.split(',').map((one) => one.trim())]

function limitList(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const given = commaList(text).map((pair) => {
    const [, name, value] = /^(\w+)=(\d+)$/.exec(pair) ?? []
    if (!name) throw new InvalidArgumentError('Give a name and a whole number, such as connections=5000.')
    return [name, Number(value)]
  })
  return { ...earlier, ...Object.fromEntries(given) }
}

/** Node takes an empty host, as an unset variable in a template gives, for every interface. */
function address(text: string): string {
  if (text.trim()) return text
  throw new InvalidArgumentError('Give an address, such as 127.0.0.1, or 0.0.0.0 for every interface.')
}

export function registerServe(program: Command): void {
  const command = defineCommand(program, 'serve', 'Run the server, and print its address when it is ready', [
    'serve --data ./data --no-auth',
    'serve --host 0.0.0.0 --database-url postgres://db/memory --schema schema.js   # with FACTWEAVE_SECRET set',
  ])
    .addOption(setting('--port <number>', '0 takes any free port').argParser(wholeNumber(0, 65_535)).default(8787))
    .addOption(setting('--host <address>', 'the address to listen on').argParser(address).default('127.0.0.1'))
    .addOption(setting('--path <prefix>', 'serve everything under this path, such as /memory'))
    .addOption(dataFlag())
    .addOption(flags.databaseUrl())
    .addOption(setting('--no-listen', "do without PostgreSQL's LISTEN, as behind a pooler in transaction mode"))
    .addOption(
      setting(
        '--poll-ms <number>',
        "how often to look for other nodes' writes in PostgreSQL (default: 1000)",
      ).argParser(wholeNumber(1)),
    )
    .addOption(flags.schema())
    .addOption(setting('--min-app-version <number>', 'turn away apps of a lower version').argParser(wholeNumber(0)))
    .addOption(setting('--expire <policy>', 'prune every space by age, as in threads=90d').argParser(expiryPolicy))
    .addOption(setting('--expire-every <duration>', 'how often').argParser(duration).default(86_400_000, '1d'))
    // Never from the environment, where a leftover variable could open a server.
    .option('--no-auth', 'let anyone on this machine do anything; loopback only')
    .addOption(secretFlag())
    .addOption(setting('--jwks <url>', "check tokens with an identity provider's key set").conflicts('secret'))
    .addOption(setting('--issuer <name>', 'tokens must name this issuer'))
    .addOption(setting('--audience <name>', 'tokens must name this audience'))
    .addOption(setting('--origin <origins>', "trust these web origins' pages; repeatable").argParser(commaList))
    .addOption(setting('--limit <name=number>', 'change a limit; repeatable').argParser(limitList))
    .addOption(
      setting('--metrics-token <token>', 'the bearer token for /metrics, which is otherwise closed under auth'),
    )
    .addOption(
      setting('--log-level <level>', 'logs are JSON lines on standard error')
        .choices(['debug', 'info', 'warn', 'error', 'silent'])
        .default('info'),
    )
    .addOption(
      setting('--stop-timeout <duration>', 'after a signal, how long to wait for requests and the store')
        .argParser(duration)
        .default(25_000, '25s'),
    )
    .action(async (options: ServeFlags) => {
      const { runServer } = await import('../run-server.js')
      await runServer(options, command.getOptionValueSource('data') !== 'default')
    })
}
