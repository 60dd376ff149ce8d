import { type Command, InvalidArgumentError, Option } from 'commander'

/** Adds a command whose help ends with examples, each given without the leading `factweave`. */
export function defineCommand(program: Command, usage: string, summary: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  factweave ${example}`).join('\n')
  return program
    .command(usage)
    .description(summary)
    .addHelpText('after', `\n${examples.length > 1 ? 'Examples' : 'Example'}:\n${lines}`)
}

/** A flag that can also come from the environment: `--database-url` from FACTWEAVE_DATABASE_URL. The flag wins. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description)
  return option.env(`FACTWEAVE_${option.name().toUpperCase().replaceAll('-', '_')}`)
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const number = /^\d+$/.test(text) ? Number(text) : Number.NaN
    if (number >= least && number <= most) return number
    const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`
    throw new InvalidArgumentError(`Give a whole number ${range}.`)
  }
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** Parses `90s` or `30d` into milliseconds. A bare number would be ambiguous. */
export function duration(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(text) ?? []
  const millis = Math.round(Number(amount) * (UNIT_MS[unit] ?? 0))
  if (millis > 0) return millis
  throw new InvalidArgumentError('Give a duration with its unit, such as 500ms, 90s, 15m, 12h or 30d.')
}

export function serverUrl(text: string): string {
  if (/^(ws|http)s?:\/\//.test(text) && URL.canParse(text)) return text
  throw new InvalidArgumentError('Give the address that `factweave serve` printed, such as ws://127.0.0.1:8787.')
}

/** For a flag that may be given more than once. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text]
}

/** Flags that mean the same in every command. Each call makes a new `Option`, which the caller may adjust. */
export const flags = {
  url: () => setting('--url <url>', "the server's ws:// or wss:// address").argParser(serverUrl),
  token: () => setting('--token <token>', 'a token; the environment keeps it out of the process list'),
  appVersion: () =>
    setting('--app-version <number>', 'the app version to name, for a server that requires one').argParser(
      wholeNumber(0),
    ),
  space: () => setting('--space <name>', 'the space, usually one user'),
  schema: () => setting('--schema <file>', 'a module that exports the schema, as `schema` or by default'),
  data: () => setting('--data <dir>', "the server's data folder"),
  databaseUrl: () => setting('--database-url <url>', 'keep the spaces in this PostgreSQL database'),
  json: () => new Option('--json', 'print JSON'),
  timeout: () =>
    setting('--timeout <duration>', 'how long to wait for the server').argParser(duration).default(10_000, '10s'),
}
