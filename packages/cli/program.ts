import { readFileSync } from 'node:fs'
import { Command } from 'commander'
import { registerBackup } from './commands/backup.js'
import { registerCopy } from './commands/copy.js'
import { registerExport } from './commands/export.js'
import { registerImport } from './commands/import.js'
import { registerInspect } from './commands/inspect.js'
import { registerMcp } from './commands/mcp.js'
import { registerProbe } from './commands/probe.js'
import { registerRestore } from './commands/restore.js'
import { registerRevoke } from './commands/revoke.js'
import { registerServe } from './commands/serve.js'
import { registerSync } from './commands/sync.js'
import { registerToken } from './commands/token.js'

/** A command's file holds its flags. Its action imports the rest, so no command pays for another's modules. */
const COMMANDS: ((program: Command) => void)[] = [
  registerMcp,
  registerSync,
  registerImport,
  registerExport,
  registerServe,
  registerToken,
  registerRevoke,
  registerInspect,
  registerProbe,
  registerBackup,
  registerRestore,
  registerCopy,
]

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))
  const program = new Command('factweave')
    .description('One memory for an AI assistant across phones, tabs and server agents.')
    .version(version)
    .showHelpAfterError('Add --help for the flags and an example.')
    .exitOverride()
  for (const register of COMMANDS) register(program)
  return program
}
