import type { Command } from 'commander'
import { flags, setting } from './flags.js'

export const DEFAULT_DATA = '.factweave'

export const dataFlag = () => flags.data().default(DEFAULT_DATA)

export const secretFlag = () =>
  setting('--secret <secret>', "sign and check tokens with this, not the data folder's secret; 32 bytes or more")

/** For commands that work on a server's store, whether or not the server runs. */
export function withStoreFlags(command: Command): Command {
  return command.addOption(dataFlag()).addOption(flags.databaseUrl())
}
