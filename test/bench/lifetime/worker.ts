// A process that runs the tasks which it is sent: a device's, or a server's.
import { setTimeout as sleep } from 'node:timers/promises'
import { erase } from 'factweave'
import { searchHistory } from 'factweave/agent'
import { loadThreads } from 'factweave/prompt'
import { copyStore, createServer, postgresStore, sqliteStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { WebSocket } from 'ws'
import { seeded } from '../../support/random.js'
import { median } from '../figures.mjs'
import { live, open, prepareTurn, SECRETS, SPACE, schema, words } from './life.js'

const PATIENT = { timeoutMs: 600_000 }
const onDemand = (options) => open({ history: 'on-demand', ...options })
const storeAt = (place: string) => (place.startsWith('postgres') ? postgresStore(place) : sqliteStore(place))

function heap(): number {
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return (heapUsed + arrayBuffers) / 1e6
}

async function timed(work): Promise<number> {
  const began = performance.now()
  await work()
  return performance.now() - began
}

async function timeAndHeap(work) {
  const before = heap()
  return { ms: await timed(work), megabytes: heap() - before }
}

/** The longest between two turns of the event loop, by the lesser of the clock and this process's CPU time. */
function watchHolds() {
  const read = () => [performance.now(), Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000]
  let [last, longest] = [read(), 0]
  const look = () => {
    const now = read()
    longest = Math.max(longest, Math.min(now[0] - last[0], now[1] - last[1]))
    last = now
  }
  const timer = setInterval(look, 1)
  return () => {
    look()
    clearInterval(timer)
    return longest
  }
}

const held = []
let server
let stopWatching

const tasks = {
  live,
  async copy(from: string, to: string) {
    await copyStore(storeAt(from), storeAt(to))
  },
  async serve(place: string) {
    server = await createServer({ store: storeAt(place), auth: false })
    const url = await server.listen({ port: 0 })
    // The connection to the store, and the code of a read, are no cost of this space's.
    await tasks.readFact('another')
    return url
  },
  close: () => server.close(),
  async readFact(space = SPACE) {
    const response = await fetch(`${server.url.replace('ws', 'http')}/v1/spaces/${space}/facts?key=fact.7`)
    const text = await response.text()
    if (!response.ok || (space === SPACE && !text.includes('fact.7'))) throw new Error(text)
  },
  index: () => timed(() => server.open({ schema, space: SPACE, history: 'on-demand', ...PATIENT })),
  firstRead: () => timeAndHeap(tasks.readFact),
  watch() {
    stopWatching = watchHolds()
  },
  longestHold: () => stopWatching(),
  async search() {
    const memory = await server.open({ schema, space: SPACE, history: 'on-demand' })
    const [random, times] = [seeded(5), []]
    while (times.length < 30) times.push(await timed(() => searchHistory(memory, words(random, 30))))
    await memory.close()
    return median(times)
  },
  async furtherActors() {
    const join = async (actor: string) => {
      const memory = await server.open({ schema, space: SPACE, actor, source: 'observed', history: 'on-demand' })
      held.push(memory)
      await memory.set(`fact.by ${actor}`, memory.get('fact.7')).synced()
    }
    await join('first')
    const { megabytes } = await timeAndHeap(async () => {
      for (let index = 0; index < 20; index++) await join(`agent ${index}`)
    })
    return megabytes / 20
  },
  async newDevice(url: string, dir: string, thread: string) {
    let bytes = 0
    class Counting extends WebSocket {
      constructor(...args) {
        super(...args)
        this.on('message', (data) => {
          bytes += data.byteLength
        })
      }
    }
    const memory = await onDemand({ url, storage: fileStorage(dir), WebSocket: Counting })
    await memory.sync(PATIENT)
    await loadThreads(memory)
    const turn = await prepareTurn(memory, thread)
    const megabytes = bytes / 1e6
    turn.append({ role: 'assistant', content: 'At home.' })
    // The background fetch ends first, so that the disk holds what a device's would.
    for (let before = 0; before < bytes; await sleep(1000)) before = bytes
    await memory.sync(PATIENT)
    await memory.close()
    return megabytes
  },
  coldOpen: (dir: string) => timeAndHeap(async () => held.push(await onDemand({ storage: fileStorage(dir) }))),
  coldTurn: (url: string, thread: string) =>
    timed(async () => {
      const turn = await prepareTurn(await onDemand({ url }), thread)
      await turn.append({ role: 'assistant', content: 'At home.' }).receipt.synced(PATIENT)
    }),
  async erase(url: string) {
    const memory = await onDemand({ url })
    await memory.sync(PATIENT)
    const times = []
    for (let index = 0; index < SECRETS; index++)
      times.push(await timed(() => erase(memory, { key: `secret.${index}` }).receipt.synced(PATIENT)))
    return median(times)
  },
  async wholeDevice(url: string) {
    return timed(async () => (await open({ url })).sync(PATIENT))
  },
}

process.on('message', async ([name, ...args]) => process.send({ result: await tasks[name](...args) }))
process.on('disconnect', () => process.exit())
process.send({})
