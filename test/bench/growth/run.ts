// Costs at a usual size and at ten times that: npm run bench -- growth [--json] [--only=facts,browser]
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { format, printTable, progress } from '../figures.mjs'
import { scenarios } from './scenarios.js'

const WORKER = fileURLToPath(new URL('worker.ts', import.meta.url))
const ALL = [...Object.keys(scenarios), 'browser']
/** Above these a ratio is more than a sort's logarithm and a larger heap's cache misses explain. */
const TOLERATED = { flat: 3, linear: 20 }

const { values: flags } = parseArgs({
  options: { only: { type: 'string', default: ALL.join() }, json: { type: 'boolean' }, quick: { type: 'boolean' } },
})
const names = flags.only.split(',')
const unknown = names.find((name) => !ALL.includes(name))
if (unknown !== undefined) {
  console.error(`There is no scenario "${unknown}". Choose from: ${ALL.join(', ')}.`)
  process.exit(2)
}

function measure(name: string) {
  progress(name)
  return JSON.parse(execFileSync(process.execPath, ['--import', 'tsx', WORKER, name], { encoding: 'utf8' }))
}

const rows = names.filter((name) => name !== 'browser').flatMap(measure)
const browser = names.includes('browser') ? await (await import('./browser.js')).openInChromium() : []

if (flags.json) console.log(JSON.stringify([...rows, ...browser]))
else {
  if (rows.length)
    printTable(
      ['usual size', 'work', 'CPU ms', 'at ten times', 'ratio', 'the work is', 'grows faster'],
      rows.map(({ size, unit, work, values, ratio, expected }) => [
        `${format(size)} ${unit}`,
        work,
        ...Object.values(values),
        ratio,
        expected,
        ratio > TOLERATED[expected] ? 'yes' : '',
      ]),
    )
  if (browser.length)
    printTable(
      ['in Chromium', 'figure'],
      browser.map(({ work, values }) => [work, values.factweave]),
    )
}
