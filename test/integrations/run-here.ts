import { vi } from 'vitest'
import { runProgram } from '../../packages/cli/program.js'

/** The CLI in this process, which saves the second that a spawn takes. One at a time, as it takes over the output. */
export async function runHere(...args: string[]) {
  for (const name of Object.keys(process.env)) if (name.startsWith('FACTWEAVE_')) vi.stubEnv(name, undefined)
  const output = { stdout: '', stderr: '' }
  const spies = ['stdout', 'stderr'].map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => {
      output[name] += text
      return true
    }),
  )
  try {
    await runProgram(args)
    return { code: process.exitCode ?? 0, ...output }
  } finally {
    process.exitCode = undefined
    for (const spy of spies) spy.mockRestore()
    vi.unstubAllEnvs()
  }
}
