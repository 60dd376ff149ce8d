import { exec, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect } from '@playwright/test'

const EXAMPLE = 'demo/examples/next'
const root = fileURLToPath(new URL('../..', import.meta.url))

/** `npm test` sets variables that would point npm back at the checkout, and a developer's own would reach the app. */
const INHERITED = /^(npm_config_(local_)?prefix$|NODE_(ENV|PATH)$|ANTHROPIC_|FACTWEAVE_|SYNC_)/i
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name))),
  NEXT_TELEMETRY_DISABLED: '1',
  // Node warns if it has this beside the FORCE_COLOR that Playwright sets.
  NO_COLOR: undefined,
}

export const library = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
export const read = (file) => readFileSync(join(root, EXAMPLE, file), 'utf8')

/** The example's files, without what installing, building or running it leaves. */
export const files = () =>
  execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: join(root, EXAMPLE) })
    .toString()
    .split('\0')
    .filter(Boolean)

/** Copies the example and the built library to `work`, where the example's own `npm run build` packs and installs. */
export async function build(work) {
  for (const file of files()) cpSync(join(root, EXAMPLE, file), join(work, EXAMPLE, file))
  cpSync(join(root, 'dist'), join(work, 'dist'), { recursive: true })
  // npm 10 runs `prepare` when it packs, in spite of --ignore-scripts.
  writeFileSync(join(work, 'package.json'), JSON.stringify({ ...library, scripts: {} }))
  const { stdout, stderr } = await promisify(exec)('npm run build', { cwd: join(work, EXAMPLE), env }).catch(
    (error) => {
      throw new Error(`${error.message}\n${error.stdout}`)
    },
  )
  return stdout + stderr
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => String(server.address().port))
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

/** Runs `npm start`. The model's address is in the environment before anything loads. */
export async function start(work, { baseURL, apiKey }) {
  const [PORT, SYNC_PORT] = await freePorts(2)
  const child = spawn('npm start', {
    cwd: join(work, EXAMPLE),
    env: { ...env, PORT, SYNC_PORT, ANTHROPIC_BASE_URL: baseURL, ANTHROPIC_API_KEY: apiKey },
    shell: true,
    detached: true,
  })
  const closed = once(child, 'close')
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  async function stop() {
    // npm, its shell and Next are one process group.
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL')
    await closed
  }
  try {
    await expect.poll(() => output, { intervals: [50] }).toContain('Ready')
  } catch (error) {
    await stop()
    throw error
  }
  return { url: `http://127.0.0.1:${PORT}`, output: () => output, stop }
}
