// Runs one job for one library in a process of its own, and prints the figures as JSON.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'
import { median } from '../figures.mjs'
import { libraries } from '../peers/libraries.mjs'

const [name, job, countText, file] = process.argv.slice(2)
const count = Number(countText)
const library = name === 'factweave' ? await import('./factweave.mjs') : await libraries[name]()

const START = Date.now() - 86_400_000
const factAt = (index) => ({
  value: `a remembered value ${index}`,
  source: 'stated',
  confidence: 0.9,
  saidAt: START + index,
  recordedAt: Date.now(),
  actor: 'user-7f3a',
  session: 'session-91c2',
})

function writeMany(doc, writes, keys = writes) {
  for (let index = 0; index < writes; index++) doc.write(`fact.${index % keys}`, factAt(index))
}

async function timed(work) {
  globalThis.gc()
  const start = performance.now()
  await work()
  return performance.now() - start
}

function heap() {
  globalThis.gc()
  const { heapUsed, external } = process.memoryUsage()
  return heapUsed + external
}

async function burstIn(doc) {
  doc.onBytes(() => {})
  const times = []
  for (let round = 0; round < 11; round++) {
    const start = performance.now()
    writeMany(doc, 100)
    await setImmediate()
    times.push(performance.now() - start)
  }
  return median(times)
}

const jobs = {
  async write() {
    const doc = await library.open()
    let bytes = 0
    doc.onBytes((update) => {
      bytes += update.length
    })
    const ms = await timed(async () => writeMany(doc, count))
    assert.equal(doc.readAll().length, count)
    return { ms, bytesPerWrite: bytes / count }
  },
  async fill() {
    const doc = await library.open()
    doc.batch(() => writeMany(doc, count))
    writeFileSync(file, doc.save())
    return {}
  },
  async overwrite() {
    const doc = await library.open()
    writeMany(doc, 100_000, count)
    doc.prune?.()
    writeFileSync(file, doc.save())
    return {}
  },
  async open() {
    const bytes = readFileSync(file)
    const before = heap()
    let doc
    const ms = await timed(async () => {
      doc = await library.open(bytes)
      assert.equal(doc.readAll().length, count)
    })
    // The document is named after the measurement, so that it is still alive during it.
    return { ms, bytes: bytes.length, heap: heap() - before, open: !!doc }
  },
  async burst() {
    const past = []
    for (let writer = 0; writer < count; writer++) {
      const doc = await library.open()
      doc.write(`fact.old.${writer}`, factAt(writer))
      past.push(doc.save())
    }
    // Both open from a storage, so that both pay for saving their writes.
    const [fresh, crowded] = [await library.open(past[0]), await library.open(...past)]
    for (let warmUp = 0; warmUp < 10; warmUp++) await burstIn(await library.open(past[0]))
    return { fresh: await burstIn(fresh), crowded: await burstIn(crowded) }
  },
}

console.log(JSON.stringify(await jobs[job]()))
