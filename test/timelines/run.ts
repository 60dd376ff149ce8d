import { createHash } from 'node:crypto'
import { resolve } from 'node:path'
import { Command, InvalidArgumentError } from 'commander'
import { replay } from './replay.js'
import { readTimeline } from './timeline-file.js'

function whole(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number.')
  return Number(text)
}

async function run(file: string, { seed, print }) {
  // npm runs scripts from the package's root, and keeps the caller's folder here.
  const timeline = readTimeline(resolve(process.env.INIT_CWD ?? '.', file))
  const { operations, offline, devices, isIdentical } = await replay(timeline, seed)
  const total = timeline.expected.length
  console.log(`${timeline.name ?? file}: ${operations} operations, ${offline} of them offline (seed ${seed})`)
  for (const { name, text, misses } of devices) {
    const digest = createHash('sha256').update(text).digest('hex').slice(0, 12)
    const prompt = `${Buffer.byteLength(text)} bytes, sha256 ${digest}`
    console.log(`  ${name.padEnd(8)} ${total - misses.length}/${total} answers, prompt of ${prompt}`)
    for (const miss of misses) console.log(`    missed ${JSON.stringify(miss)}`)
  }
  if (print) console.log(devices[0].text)
  const hasPassed = isIdentical && devices.every(({ misses }) => !misses.length)
  console.log(`${hasPassed ? 'PASS' : 'FAIL'}: the rendered bytes ${isIdentical ? 'are identical' : 'differ'}.`)
  if (!hasPassed) process.exitCode = 1
}

await new Command('npm run timeline --')
  .description('Deal a timeline over three devices that drop offline, and check its expected answers on each')
  .argument('<file...>', 'timelines, as JSON')
  .option('--seed <seed>', 'decides the deal', whole, 1)
  .option('--print', 'also print the rendered memory')
  .action(async (files: string[], options) => {
    try {
      for (const file of files) await run(file, options)
    } catch (error) {
      console.error(`error: ${error.message}`)
      process.exitCode = 2
    }
  })
  .parseAsync()
