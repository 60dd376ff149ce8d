import type { Command } from 'commander'
import { fail } from '../core/base/errors.js'
import { flags, setting } from './flags.js'

export const dataFlag = () => flags.data().default('.factweave')

export const secretFlag = () =>
  setting('--secret <secret>', "sign and check tokens with this, not the data folder's secret; 32 bytes or more")

/** To guess could restore over the production database, or revoke in a folder that no server reads. */
function requireOneStore(command: Command): void {
  const sourceOf = (name: string) => command.getOptionValueSource(name)
  if (sourceOf('data') !== 'cli' || sourceOf('databaseUrl') === undefined) return
  const other = sourceOf('databaseUrl') === 'env' ? 'FACTWEAVE_DATABASE_URL' : '--database-url'
  fail('invalid_argument', `--data and ${other} name two stores. Leave out the one that you do not mean.`)
}

/** For commands that work on a server's store, whether or not the server runs. */
export function withStoreFlags(command: Command): Command {
  return command
    .addOption(dataFlag())
    .addOption(flags.databaseUrl())
    .hook('preAction', () => requireOneStore(command))
}

/** For commands that read spaces from a store, or from a server. */
export function withSourceFlags(command: Command): Command {
  return withStoreFlags(command)
    .addOption(flags.url())
    .addOption(flags.token())
    .addOption(flags.appVersion())
    .addOption(flags.timeout())
    .addOption(flags.json())
}

/** A flag wins over the environment, also where the two name different places to read. */
export function withOneSource<Options extends { url?: string | undefined }>(
  command: Command,
  options: Options,
): Options {
  const isFlag = (name: string) => command.getOptionValueSource(name) === 'cli'
  return !isFlag('url') && (isFlag('data') || isFlag('databaseUrl')) ? { ...options, url: undefined } : options
}
