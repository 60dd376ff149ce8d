import { Command, InvalidArgumentError, Option } from 'commander'
import { plantedBugs } from './planted-bugs.js'
import { simulate } from './simulate.js'

const whole = (text: string) => {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.')
  return Number(text)
}

const options = new Command('npm run simulate --')
  .description('Run the real client and server through seeded faults, in virtual time')
  .option('--seeds <count>', 'how many seeds to run', whole, 10_000)
  .option('--from <seed>', 'the first seed', whole, 1)
  .option('--seed <seed>', 'replay one seed, and print its steps', whole)
  .addOption(new Option('--plant <bug>', 'run with a bug planted on purpose').choices(Object.keys(plantedBugs)))
  .parse()
  .opts()

if (options.plant) plantedBugs[options.plant].plant()
const [first, count] = options.seed ? [options.seed, 1] : [options.from, options.seeds]
const totals = new Map<string, number>()
const began = performance.now()
let failed = 0
for (let seed = first; seed < first + count; seed++) {
  const { failures, counts } = await simulate(seed, options.seed && console.log)
  for (const [name, times] of counts) totals.set(name, (totals.get(name) ?? 0) + times)
  for (const [property, detail] of failures) console.log(`Seed ${seed} broke "${property}": ${detail}`)
  if (!failures.size) continue
  failed++
  console.log(`  Replay: npm run simulate -- --seed ${seed}${options.plant ? ` --plant ${options.plant}` : ''}`)
}
console.log(
  Array.from(totals, ([name, times]) => `${name} ${times}`)
    .sort()
    .join(', '),
)
console.log(`${count - failed} of ${count} seeds passed in ${((performance.now() - began) / 1000).toFixed(1)} s.`)
process.exitCode = failed ? 1 : 0
