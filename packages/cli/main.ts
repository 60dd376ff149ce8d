#!/usr/bin/env node
import { CommanderError } from 'commander'
import { describeFailure, EXIT } from './exit-codes.js'
import { notify } from './output.js'
import { createProgram } from './program.js'

// A reader such as `head` may close the pipe once it has enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
  process.exit(EXIT.ok)
})

try {
  await createProgram().parseAsync()
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage
  else {
    const { message, exitCode } = describeFailure(error)
    notify(`error: ${message}`)
    process.exitCode = exitCode
  }
}
