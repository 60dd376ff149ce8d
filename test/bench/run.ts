// npm run bench [-- suite… [--quick] [--json]]
import { execSync, spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url))

const SUITES = {
  library: { file: 'library/run.mjs', needsPeers: true },
  server: { file: 'server/run.mjs', needsPeers: true },
  live: { file: 'server/live.mjs', needsPeers: true },
  cache: { file: 'cache/run.ts' },
  recall: { file: 'recall/run.ts' },
  meaning: { file: 'recall/meaning.ts', onlyIfNamed: true },
  growth: { file: 'growth/run.ts' },
  lifetime: { file: 'lifetime/run.ts', onlyIfNamed: true },
  soak: { file: 'server/soak.mjs', onlyIfNamed: true },
}

const args = process.argv.slice(2)
const named = args.filter((arg) => !arg.startsWith('--'))
const unknown = named.find((name) => !Object.hasOwn(SUITES, name))
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose from: ${Object.keys(SUITES).join(', ')}.`)
  process.exit(2)
}

for (const [name, { file, needsPeers, onlyIfNamed }] of Object.entries(SUITES)) {
  if (named.length ? !named.includes(name) : onlyIfNamed) continue
  if (needsPeers && !existsSync(path('peers/node_modules/.package-lock.json'))) {
    console.error('Installing the peers. Their SQLite binding may compile for a few minutes.')
    execSync('npm ci', { cwd: path('peers'), stdio: ['ignore', 2, 2] })
  }
  console.error(`## ${name}\n`)
  const flags = args.filter((arg) => arg.startsWith('--'))
  const { status } = spawnSync(process.execPath, ['--import', 'tsx', path(file), ...flags], { stdio: 'inherit' })
  if (status !== 0) process.exitCode = 1
}
