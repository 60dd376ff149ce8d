// One scenario in a process of its own, so that it pays for no other's garbage. To profile one:
// node --cpu-prof --import tsx test/bench/growth/worker.ts facts
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { compareSizes } from './meter.js'
import { scenarios } from './scenarios.js'

const dir = mkdtempSync(join(tmpdir(), 'factweave-bench-'))
try {
  console.log(JSON.stringify(await compareSizes(scenarios[process.argv[2]], dir)))
} finally {
  rmSync(dir, { recursive: true, force: true })
}
