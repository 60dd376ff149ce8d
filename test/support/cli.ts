import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** The CLI from source, deaf to the developer's own FACTWEAVE_ settings, and killed if the test leaves it running. */
function spawnCli(args: string[], env = {}, launcher: string[] = []) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('FACTWEAVE_'))
  const [command, ...rest] = [...launcher, process.execPath, '--import', 'tsx', 'packages/cli/main.ts', ...args]
  const child = spawn(command, rest, {
    cwd: ROOT,
    env: { ...Object.fromEntries(inherited), ...env },
  })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal)
    return ended
  }
  onTestFinished(async () => void (await stop('SIGKILL')))
  return { child, output, ended, stop }
}

export function runCli(args: string[], { env = {}, input = '' } = {}) {
  const { child, ended } = spawnCli(args, env)
  child.stdin.on('error', () => {}).end(input)
  return ended
}

/**
 * Resolves once `factweave serve` has printed its address. It takes a free port unless `args` name one.
 * `launcher` is a command that runs its arguments in its own place.
 */
export async function startServe(args: string[], { env = {}, launcher = [] } = {}) {
  const { child, output, ended, stop } = spawnCli(['serve', '--port', '0', ...args], env, launcher)
  const early = await Promise.race([once(child.stdout, 'data').then(() => undefined), ended])
  if (early) throw new Error(`factweave serve exited with ${early.code}: ${early.stderr}`)
  const url = output.stdout.trim()
  return { url, httpUrl: url.replace(/^ws/, 'http'), child, output, stop }
}
