import { homedir } from 'node:os'
import type { Command } from 'commander'
import { flags, setting } from './flags.js'

/** The flags of the commands that act as a device: mcp, sync, import and export. */
export interface DeviceFlags {
  data?: string | undefined
  space: string
  url?: string | undefined
  token?: string | undefined
  appVersion?: number | undefined
  schema?: string | undefined
  timeout: number
}

export const DEFAULT_SPACE = 'default'

/** An MCP client starts its servers with no shell, so a `~` in its settings arrives as it is. */
const withHome = (path: string) => path.replace(/^~(?=$|[/\\])/, () => homedir())

export function withDeviceFlags(
  command: Command,
  data = "the folder that holds this machine's copy of the memory",
): Command {
  return command
    .addOption(setting('--data <dir>', data).argParser(withHome))
    .addOption(flags.space().default(DEFAULT_SPACE))
    .addOption(flags.url())
    .addOption(flags.token())
    .addOption(flags.appVersion())
    .addOption(flags.timeout())
}
