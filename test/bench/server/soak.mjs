// Keeps a server under steady load with ever new spaces and connections, and prints its memory for each minute.
import { setTimeout as delay } from 'node:timers/promises'
import { median, printTable, progress } from '../figures.mjs'
import { withServers } from './processes.mjs'
import { writeAll } from './thin-client.mjs'

const MINUTES = process.argv.includes('--quick') ? 3 : 10
const VISIT = { spaces: 20, writers: 3, writes: 20 }

const rows = await withServers('factweave', async (nodes) => {
  const minutes = []
  for (let visits = 0; minutes.length < MINUTES; ) {
    progress(`minute ${minutes.length + 1} of ${MINUTES}`)
    const samples = []
    for (const end = Date.now() + 60_000; Date.now() < end; visits++) {
      const [{ megabytes }] = await Promise.all([writeAll(nodes, { ...VISIT, prefix: `${visits}-` }), delay(1000)])
      samples.push(megabytes)
    }
    const connections = visits * VISIT.spaces * VISIT.writers
    minutes.push([minutes.length + 1, connections, connections * VISIT.writes, median(samples)])
  }
  return minutes
})
printTable(['minute', 'connections so far', 'updates so far', 'resident MB'], rows)
