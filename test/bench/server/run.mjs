// Our server beside its peers: npm run bench -- server [--quick] [--json] [--only=factweave,relay]
import { parseArgs } from 'node:util'
import { startPostgres } from '../../support/postgres.ts'
import { comparison, median, medians, printComparisons, progress } from '../figures.mjs'
import { withServers } from './processes.mjs'
import { joinAll, writeAll } from './thin-client.mjs'

const only = { type: 'string', default: 'factweave,relay,y-websocket,Hocuspocus' }
const { values: flags } = parseArgs({ options: { only, quick: { type: 'boolean' }, json: { type: 'boolean' } } })
const names = flags.only.split(',')
const rounds = flags.quick ? 1 : 3

const BUSY = { spaces: 100, writers: 3, writes: flags.quick ? 80 : 200 }
const CROWDED = { spaces: 500, writers: 2, writes: 10 }
const under = (load) => (name) => withServers(name, (nodes) => writeAll(nodes, load))

async function latency(nodes) {
  const writes = 1000
  let arrived
  const clients = await joinAll(nodes, { spaces: 1, writers: 2, writes }, () => arrived())
  const times = []
  while (times.length < writes) {
    const began = performance.now()
    await new Promise((resolve) => {
      arrived = resolve
      clients[0].writeNext()
    })
    times.push(performance.now() - began)
  }
  for (const client of clients) client.close()
  return { p50: median(times) }
}

async function onPostgres() {
  progress('updates a second on PostgreSQL, by the number of nodes')
  const postgres = await startPostgres()
  const measure = async (count) =>
    withServers('factweave', (nodes) => writeAll(nodes, BUSY), { count, databaseUrl: await postgres.createDatabase() })
  const results = await medians([1, 2], rounds, measure).finally(() => postgres.stop())
  return Object.entries(results).map(([count, factweave]) =>
    comparison(`updates a second on PostgreSQL, nodes: ${count}`, { factweave }, 'perSecond'),
  )
}

async function atTenTimes() {
  progress('updates a second, and then memory, at ten times the size')
  const busy = await medians(names, 1, under({ ...BUSY, spaces: 1000, writes: 50 }))
  const crowded = await medians(names, 1, under({ ...CROWDED, spaces: 5000 }))
  return [
    comparison('updates a second, 1,000 spaces of 3 writers', busy, 'perSecond', 'y-websocket'),
    comparison('resident MB, 10,000 connections in 5,000 spaces', crowded, 'megabytes', 'Hocuspocus'),
  ]
}

progress('updates a second')
const busy = await medians(names, rounds, under(BUSY))
progress('latency')
const quiet = await medians([...names, 'relay and fsync'], rounds, (name) => withServers(name, latency))
progress('memory')
const crowded = await medians(names, rounds, under(CROWDED))
printComparisons([
  comparison('updates a second, 100 spaces of 3 writers', busy, 'perSecond', 'y-websocket'),
  comparison('the same, against the relay', busy, 'perSecond', 'relay'),
  comparison('server CPU for each update, µs', busy, 'cpuMicros', 'y-websocket'),
  comparison('write to visible on a second client, p50, ms', quiet, 'p50', 'relay and fsync'),
  comparison('resident MB, 1,000 connections in 500 spaces', crowded, 'megabytes', 'Hocuspocus'),
  ...(flags.quick ? [] : [...(await atTenTimes()), ...(await onPostgres())]),
])
