#!/usr/bin/env node
import { EXIT } from './exit-codes.js'
import { runProgram } from './program.js'

// A reader such as `head` may close the pipe once it has enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
  process.exit(EXIT.ok)
})
// A log collector that goes away must not take a server with it.
process.stderr.on('error', () => {})

await runProgram(process.argv.slice(2))
