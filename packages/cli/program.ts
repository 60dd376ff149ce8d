import { readFileSync } from 'node:fs'
import { Command } from 'commander'

/** A command's file holds its flags. Its action imports the rest, so no command pays for another's modules. */
const COMMANDS: ((program: Command) => void)[] = []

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
