import { readFileSync } from 'node:fs'
import { Command, CommanderError } from 'commander'
import { registerBackup } from './commands/backup.js'
import { registerCheck } from './commands/check.js'
import { registerCopy } from './commands/copy.js'
import { registerDeleteSpace, registerReopenSpace } from './commands/delete-space.js'
import { registerExpire } from './commands/expire.js'
import { registerExport } from './commands/export.js'
import { registerImport } from './commands/import.js'
import { registerInspect } from './commands/inspect.js'
import { registerMcp } from './commands/mcp.js'
import { registerProbe } from './commands/probe.js'
import { registerRestore } from './commands/restore.js'
import { registerRevoke } from './commands/revoke.js'
import { registerScrub } from './commands/scrub.js'
import { registerServe } from './commands/serve.js'
import { registerSync } from './commands/sync.js'
import { registerToken } from './commands/token.js'
import { describeFailure, EXIT } from './exit-codes.js'
import { notify } from './output.js'

/** A command's file holds its flags. Its action imports the rest, so no command pays for another's modules. */
const COMMANDS: ((program: Command) => void)[] = [
  registerServe,
  registerToken,
  registerRevoke,
  registerDeleteSpace,
  registerReopenSpace,
  registerExpire,
  registerInspect,
  registerCheck,
  registerProbe,
  registerBackup,
  registerRestore,
  registerCopy,
  registerScrub,
  registerMcp,
  registerSync,
  registerImport,
  registerExport,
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

/** Sets the exit code, and leaves the process to end once its output is written. */
export async function runProgram(args: readonly string[]): Promise<void> {
  try {
    await createProgram().parseAsync(args, { from: 'user' })
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage
    else {
      const { message, exitCode } = describeFailure(error)
      notify(`error: ${message}`)
      process.exitCode = exitCode
    }
  }
}
