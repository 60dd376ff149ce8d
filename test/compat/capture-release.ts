// Writes golden files with the released build: `npx tsx test/compat/capture-release.ts <name>`. It needs pg_dump.
import { execFileSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startPostgres } from '../support/postgres.js'
import { GOLDEN, released } from './builds.js'
import { capture } from './capture.js'

/** Plain statements that name no schema, so that a test can load them into its own. */
function dump(url: string): string {
  const sql = execFileSync('pg_dump', ['--inserts', '--no-owner', '--schema=test_1', url], { encoding: 'utf8' })
  const lines = sql.split('\n').filter((line) => !/^(--|\\|SET |SELECT pg_catalog|CREATE SCHEMA|$)/.test(line))
  return `${lines.join('\n').replaceAll('test_1.', '')}\n`
}

const dir = join(GOLDEN, process.argv[2] ?? '')
if (existsSync(dir)) throw new Error(`${dir} exists, and golden files are never rewritten. Give a new name.`)
const cluster = await startPostgres()
try {
  const url = await cluster.createDatabase()
  await capture(released, 'sqlite', join(dir, 'sqlite'))
  await capture(released, 'postgres', join(dir, 'postgres'), url)
  writeFileSync(join(dir, 'postgres', 'server.sql'), dump(url))
} finally {
  await cluster.stop()
}
