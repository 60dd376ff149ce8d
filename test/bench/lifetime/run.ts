// A long history beside a short one: npm run bench -- lifetime [--quick] [--json] [--shapes=endless] [--stores=SQLite]
// Writing the spaces takes most of the time. With --keep=<folder> they stay there, for later runs to use.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { startPostgres } from '../../support/postgres.js'
import { format, medians, printTable, progress } from '../figures.mjs'
import { USUAL_MESSAGES } from './life.js'

const { values: flags } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    json: { type: 'boolean' },
    keep: { type: 'string' },
    shapes: { type: 'string', default: 'short,endless' },
    stores: { type: 'string', default: 'SQLite,PostgreSQL' },
  },
})
const SIZES = [USUAL_MESSAGES, flags.quick ? 30_000 : 300_000]
const ROUNDS = flags.quick ? 1 : 3
const TITLES = { short: 'many short threads', endless: 'one endless thread' }

const dir = mkdtempSync(join(tmpdir(), 'factweave-lifetime-'))
const keep = flags.keep ?? join(dir, 'written')
mkdirSync(keep, { recursive: true })

/** A new process, as an object with a method for each of the worker's tasks. */
async function start() {
  const execArgv = ['--import', 'tsx', '--expose-gc', '--max-old-space-size=6000']
  const child = fork(new URL('worker.ts', import.meta.url), { execArgv })
  const exit = once(child, 'exit')
  const died = () => exit.then(() => Promise.reject(new Error('A worker exited.')))
  const reply = async () => (await Promise.race([once(child, 'message'), died()]))[0].result
  await reply()
  return {
    run: (...task) => child.send(task) && reply(),
    stop: () => child.kill('SIGKILL') && exit,
  }
}

async function alone(...task) {
  const worker = await start()
  return worker.run(...task).finally(worker.stop)
}

async function withServer(place: string, work) {
  const server = await start()
  try {
    const result = await work(server, await server.run('serve', place))
    await server.run('close')
    return result
  } finally {
    await server.stop()
  }
}

/** Each step measures both sizes in turn, so that noise falls on them alike. */
async function measure(spaces, name: string) {
  const both = (work, rounds = ROUNDS) => medians(SIZES, rounds, (size) => work(spaces[size]))
  const rows = []
  const add = (work: string, results, figure: string, target: string) =>
    rows.push({ work, values: SIZES.map((size) => results[size][figure]), target })

  progress(`${name}: the server's first read`)
  const read = await both(({ place }) => withServer(place, (server) => server.run('firstRead')))
  const each = await both(
    ({ place, thread }) =>
      withServer(place, async (server, url) => {
        progress(`${name}: devices, search and erasure`)
        const disk = mkdtempSync(join(dir, 'device-'))
        await server.run('watch')
        const bytes = await alone('newDevice', url, disk, thread)
        const { open, turn } = await medians(['open', 'turn'], ROUNDS, async (step) =>
          step === 'open' ? alone('coldOpen', disk) : { ms: await alone('coldTurn', url, thread) },
        )
        const [search, erasure, whole] = [
          await server.run('search'),
          await alone('erase', url),
          await alone('wholeDevice', url),
        ]
        const [hold, actor] = [await server.run('longestHold'), await server.run('furtherActors')]
        return { bytes, openMs: open.ms, openHeap: open.megabytes, turn: turn.ms, search, erasure, whole, hold, actor }
      }),
    1,
  )
  add('MB to a new device, up to its first turn', each, 'bytes', '1.5 ×')
  add("cold open from the device's disk, ms", each, 'openMs', '1.5 ×')
  add('its heap, MB', each, 'openHeap', '1.5 ×')
  add("the server's first read of one fact, ms", read, 'ms', '1.5 ×')
  add('its heap, MB', read, 'megabytes', '1.5 ×')
  add('a turn in a process that holds nothing, ms', each, 'turn', '1.5 ×')
  add('erasing a fact, ms', each, 'erasure', '2 ×')
  add('a search of all history on the server, ms', each, 'search', '5 ×')
  add("the longest hold on the server's event loop, CPU ms", each, 'hold', '50 ms')
  add('each further actor on the server, MB', each, 'actor', '1 MB')
  add('a new device that takes all history, ms', each, 'whole', '')
  return rows.map((row) => ({ name, ...row, ratio: row.values[1] / row.values[0] }))
}

async function write(shape: string, size: number) {
  const name = `${shape}-${size}`
  const [kept, lastThread] = [join(keep, `${name}.sqlite`), join(keep, `${name}.thread`)]
  if (!existsSync(lastThread)) {
    progress(`${TITLES[shape]}: writing ${format(size)} messages`)
    for (const suffix of ['', '-wal', '-shm']) rmSync(kept + suffix, { force: true })
    writeFileSync(lastThread, await withServer(kept, (_, url) => alone('live', url, shape, size)))
  }
  const place = join(dir, `${name}.sqlite`)
  copyFileSync(kept, place)
  return { place, thread: readFileSync(lastThread, 'utf8') }
}

async function copyTo(postgres, { place: from, thread }) {
  progress('copying to PostgreSQL, and indexing')
  const place = await postgres.createDatabase()
  await alone('copy', from, place)
  const ms = await withServer(place, (server) => server.run('index'))
  progress(`indexed in ${format(ms / 1000)} s`)
  return { place, thread }
}

const stores = flags.stores.split(',')
const postgres = stores.includes('PostgreSQL') ? await startPostgres() : undefined
const rows = []
try {
  for (const shape of flags.shapes.split(',')) {
    const spaces = { SQLite: {}, PostgreSQL: {} }
    for (const size of SIZES) {
      spaces.SQLite[size] = await write(shape, size)
      if (postgres) spaces.PostgreSQL[size] = await copyTo(postgres, spaces.SQLite[size])
    }
    for (const store of stores) {
      const measured = await measure(spaces[store], `${TITLES[shape]}, ${store}`)
      rows.push(...measured)
      if (flags.json) continue
      const head = [measured[0].name, ...SIZES.map((size) => `${format(size)} messages`), 'ratio', 'at most']
      printTable(
        head,
        measured.map(({ work, values, ratio, target }) => [work, ...values, ratio, target]),
      )
    }
  }
  if (flags.json) console.log(JSON.stringify(rows))
} finally {
  await postgres?.stop()
  rmSync(dir, { recursive: true })
}
