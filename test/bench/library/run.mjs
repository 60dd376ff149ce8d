import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { comparison, format, medians, printComparisons, progress } from '../figures.mjs'

const WORKER = fileURLToPath(new URL('./worker.mjs', import.meta.url))
const PAIR = ['factweave', 'Y.Map']
const OTHERS = process.argv.includes('--quick') ? [] : ['Automerge', 'Loro', 'TinyBase']
const dir = mkdtempSync(join(tmpdir(), 'factweave-bench-'))

const job = (kind, count) => (name) =>
  JSON.parse(
    execFileSync(process.execPath, [
      '--expose-gc',
      '--max-old-space-size=8192',
      WORKER,
      name,
      kind,
      count,
      join(dir, name),
    ]),
  )

/** The slower peers get fewer rounds. */
const compare = async (measure, others = OTHERS) => ({
  ...(await medians(PAIR, 7, measure)),
  ...(await medians(others, 3, measure)),
})

try {
  progress('writes')
  const writes = await compare(job('write', 10_000))
  const rows = [
    comparison('10,000 writes with their bytes, ms', writes, 'ms', 'Y.Map'),
    comparison('bytes per write', writes, 'bytesPerWrite', 'Y.Map'),
  ]
  for (const count of [10_000, 100_000]) {
    progress(`opening ${format(count)} facts`)
    for (const name of [...PAIR, ...OTHERS]) job('fill', count)(name)
    const opened = await compare(job('open', count))
    rows.push(comparison(`cold open and read ${format(count)} facts, ms`, opened, 'ms', 'Y.Map'))
    if (count === 100_000)
      rows.push(comparison('heap at 100,000 facts, MB', opened, 'heap', 'Y.Map', (bytes) => bytes / 1e6))
  }
  progress('overwrites')
  for (const name of PAIR) job('overwrite', 100)(name)
  const pruned = await compare(job('open', 100), [])
  rows.push(
    comparison('100,000 overwrites of 100 keys, kB', pruned, 'bytes', 'Y.Map', (bytes) => bytes / 1e3),
    comparison('100,000 overwrites of 100 keys, load in ms', pruned, 'ms', 'Y.Map'),
  )
  progress('writes after many writers')
  const bursts = await medians(PAIR, 3, job('burst', 10_000))
  rows.push(
    comparison('100 writes after one past writer, ms', bursts, 'fresh', 'Y.Map'),
    comparison('100 writes after 10,000 past writers, ms', bursts, 'crowded', 'Y.Map'),
  )
  printComparisons(rows)
} finally {
  rmSync(dir, { recursive: true })
}
