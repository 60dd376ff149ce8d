// Bar charts of a suite's --json output: node test/bench/plots.mjs IN.json OUT.svg [title]
import { readFileSync, writeFileSync } from 'node:fs'
import { chartOf } from './plots-chart.mjs'

const [input, output, title] = process.argv.slice(2)
if (!output) {
  console.error('Usage: node test/bench/plots.mjs IN.json OUT.svg [title]')
  process.exit(2)
}

/** `npm run` prints its own lines, and the build's, around the suite's one. */
function rowsIn(text) {
  const lines = text.split('\n').filter((line) => line.startsWith('[{'))
  return lines.length ? lines.flatMap((line) => JSON.parse(line)) : JSON.parse(text)
}

try {
  writeFileSync(output, chartOf(rowsIn(readFileSync(input, 'utf8').replace(/^\uFEFF/, '')), title))
} catch (error) {
  console.error(`Cannot plot ${input}: ${error.message}`)
  process.exit(1)
}
