import { type Command, Option } from 'commander'
import { EXIT } from '../exit-codes.js'
import { defineCommand, duration, flags, serverUrl, wholeNumber } from '../flags.js'
import { notify, printData, table } from '../output.js'
import type { Percentiles, ProbeOptions, ProbeResult } from '../probe.js'

function describe({ writes, missed, propagationMs, acknowledgementMs }: ProbeResult): string {
  const row = (name: string, times: Percentiles | undefined) => [
    name,
    ...Object.values(times ?? {}).map((ms) => ms.toFixed(1)),
  ]
  const rows = [
    ['ms', 'p50', 'p90', 'p99', 'max'],
    row('propagation', propagationMs),
    row('acknowledgement', acknowledgementMs),
  ]
  return `${table(rows)}\n${writes - missed} of ${writes} writes arrived.`
}

export function registerProbe(program: Command): void {
  defineCommand(program, 'probe', 'Write in one session, read in another, and print the delay', [
    'probe --url ws://localhost:8787',
    'probe --url wss://a.example.com --reader-url wss://b.example.com --max-p99 250ms --json',
  ])
    .addOption(flags.url().default('ws://127.0.0.1:8787'))
    .option('--reader-url <url>', 'read through another node', serverUrl)
    .addOption(flags.token())
    .addOption(flags.appVersion())
    .addOption(flags.space().default('factweave-probe'))
    .option('--count <number>', 'how many writes', wholeNumber(1, 100_000), 100)
    .addOption(new Option('--interval <duration>', 'the time between writes').argParser(duration).default(10, '10ms'))
    .option('--max-p99 <duration>', 'exit with 1 if the 99th percentile is slower', duration)
    .option('--keep', 'do not prune the writes afterwards, which takes the right to erase')
    .addOption(flags.timeout())
    .addOption(flags.json())
    .action(async (options: ProbeOptions & { maxP99?: number; json?: boolean }) => {
      const { probe } = await import('../probe.js')
      const result = await probe(options)
      printData(options, result, describe)
      const isSlow = (result.propagationMs?.p99 ?? 0) > (options.maxP99 ?? Number.POSITIVE_INFINITY)
      if (isSlow) notify(`The 99th percentile is over ${options.maxP99} ms.`)
      if (isSlow || result.missed) process.exitCode = EXIT.failed
    })
}
