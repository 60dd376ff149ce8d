import { fork } from 'node:child_process'
import { once } from 'node:events'
import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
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
  .option('--jobs <count>', 'how many processes share the seeds', whole, availableParallelism())
  .addOption(new Option('--plant <bug>', 'run with a bug planted on purpose').choices(Object.keys(plantedBugs)))
  .parse()
  .opts()

const plant = options.plant ? ['--plant', options.plant] : []

/** Returns how often each action ran, and under `failed` how many seeds broke something. */
async function runHere(first: number, count: number) {
  if (options.plant) plantedBugs[options.plant].plant()
  const totals = { failed: 0 }
  for (let seed = first; seed < first + count; seed++) {
    const { failures, counts } = await simulate(seed, options.seed && console.log)
    for (const [name, times] of counts) totals[name] = (totals[name] ?? 0) + times
    for (const [property, detail] of failures) console.log(`Seed ${seed} broke "${property}": ${detail}`)
    if (!failures.size) continue
    totals.failed++
    console.log(['  Replay: npm run simulate -- --seed', seed, ...plant].join(' '))
  }
  return totals
}

async function runInChild(first: number, count: number) {
  const child = fork(
    fileURLToPath(import.meta.url),
    ['--jobs', 1, '--from', first, '--seeds', count, ...plant].map(String),
    { env: { ...process.env, SIMULATION_CHILD: '1' } },
  )
  let totals = { failed: count }
  child.on('message', (message) => {
    totals = message
  })
  await once(child, 'close')
  return totals
}

const [first, count] = options.seed ? [options.seed, 1] : [options.from, options.seeds]
const jobs = Math.min(options.jobs, Math.ceil(count / 100))
const startOf = (job: number) => first + Math.floor((count * job) / jobs)
const began = performance.now()
const shares = await Promise.all(
  Array.from({ length: jobs }, (_, job) =>
    (jobs > 1 ? runInChild : runHere)(startOf(job), startOf(job + 1) - startOf(job)),
  ),
)
if (process.env.SIMULATION_CHILD) process.send(shares[0], () => process.exit())
else {
  const sumOf = (name: string) => shares.reduce((sum, share) => sum + (share[name] ?? 0), 0)
  const actions = Object.keys(shares[0]).filter((name) => name !== 'failed')
  console.log(
    actions
      .map((name) => `${name} ${sumOf(name)}`)
      .sort()
      .join(', '),
  )
  console.log(
    `${count - sumOf('failed')} of ${count} seeds passed in ${((performance.now() - began) / 1000).toFixed(1)} s.`,
  )
  process.exitCode = sumOf('failed') ? 1 : 0
}
