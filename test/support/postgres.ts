import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'

function findBinaries(): string {
  const attempt = (find: () => string[]) => {
    try {
      return find()
    } catch {
      return []
    }
  }
  const found = [
    ...(process.env.PATH ?? '').split(delimiter),
    ...attempt(() => [execFileSync('pg_config', ['--bindir'], { encoding: 'utf8', stdio: 'pipe' }).trim()]),
    ...attempt(() =>
      readdirSync('/usr/lib/postgresql')
        .sort((a, b) => Number(b) - Number(a))
        .map((version) => `/usr/lib/postgresql/${version}/bin`),
    ),
  ].find((dir) => existsSync(join(dir, 'initdb')) && existsSync(join(dir, 'postgres')))
  if (found) return found
  throw new Error('These tests need initdb and postgres. Install PostgreSQL, or put its bin folder on PATH.')
}

/** PostgreSQL refuses to run as root. */
export function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {}
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
  return { uid: id('-u'), gid: id('-g') }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Runs one statement on a connection of its own. */
export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on('error', () => {})
  await client.connect()
  return client
    .query(text, values)
    .then(({ rows }) => rows)
    .finally(() => client.end())
}

/** A cluster of its own, on loopback, with PostgreSQL's default durability. Call `stop` to remove it. */
export async function startPostgres(otherSettings: string[] = []) {
  const bin = findBinaries()
  const dir = mkdtempSync(join(tmpdir(), 'factweave-pg-'))
  const user = unprivileged()
  if (user.uid !== undefined) chownSync(dir, user.uid, user.gid)
  const options = { ...user, cwd: dir, env: { ...process.env, LC_ALL: 'C' } }
  execFileSync(join(bin, 'initdb'), ['-D', dir, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options)
  const port = await freePort()
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`
  let child
  let databases = 0

  async function start() {
    const settings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'shared_buffers=32MB']
    const args = ['-D', dir, ...[...settings, ...otherSettings].flatMap((setting) => ['-c', setting])]
    child = spawn(join(bin, 'postgres'), args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] })
    let log = ''
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-4000)
    })
    while (!(await query(url, 'SELECT 1').catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`)
      await sleep(25)
    }
  }

  /** SIGQUIT skips the checkpoint, so the next start recovers from the log as after a crash. */
  async function crash() {
    if (child.exitCode !== null || child.signalCode) return
    child.kill('SIGQUIT')
    await once(child, 'exit')
  }

  const killOnExit = () => child.kill('SIGQUIT')
  process.once('exit', killOnExit)
  await start()
  return {
    /** The folder of the cluster's files. */
    dir,
    start,
    crash,
    /** Resolves to a URL with no tables behind it. It names a new schema, as a real database takes far longer to make. */
    async createDatabase(): Promise<string> {
      const name = `test_${++databases}`
      await query(url, `CREATE SCHEMA ${name}`)
      return `${url}?options=-csearch_path%3D${name}`
    },
    async restart() {
      await crash()
      await start()
    },
    async stop() {
      process.off('exit', killOnExit)
      await crash()
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 })
    },
  }
}
