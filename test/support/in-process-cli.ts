import { vi } from 'vitest'
import { runProgram } from '../../packages/cli/program.js'

/** Runs a command without the second that a new process takes to compile it. One at a time. */
export const factweave = (...args: string[]) => factweaveWith({}, ...args)

export async function factweaveWith(env: Record<string, string>, ...args: string[]) {
  const output = { stdout: '', stderr: '' }
  const spies = ['stdout', 'stderr'].map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => {
      output[name] += text
      return true
    }),
  )
  for (const name of Object.keys(process.env)) if (name.startsWith('FACTWEAVE_')) vi.stubEnv(name, undefined)
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  try {
    await runProgram(args)
    return { code: process.exitCode ?? 0, ...output }
  } finally {
    process.exitCode = undefined
    vi.unstubAllEnvs()
    for (const spy of spies) spy.mockRestore()
  }
}
