export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)]
}

export const median = (values) => percentile(values, 0.5)

/** Goes to standard error, so that the results can be piped. */
export const progress = (text) => console.error(`${Math.round(performance.now() / 1000)} s: ${text}`)

/** Runs each contender in turn, round after round, so that noise falls on all alike. Gives each figure's median. */
export async function medians(names, rounds, measure) {
  const runs = new Map(names.map((name) => [name, []]))
  for (let round = 1; round <= rounds; round++) {
    for (const name of names) {
      progress(`  ${name}, round ${round} of ${rounds}`)
      runs.get(name).push(await measure(name))
    }
  }
  const summary = (results) =>
    Object.keys(results[0]).map((figure) => [figure, median(results.map((result) => result[figure]))])
  return Object.fromEntries([...runs].map(([name, results]) => [name, Object.fromEntries(summary(results))]))
}

export const format = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 })

export function printTable(head, rows) {
  const cell = (value) => (typeof value === 'number' ? format(value) : (value ?? ''))
  for (const row of [head, head.map(() => '---'), ...rows]) console.log(`| ${row.map(cell).join(' | ')} |`)
  console.log()
}

/** One row of a comparison: each contender's figure, and ours as a multiple of the named peer's. */
export function comparison(work, results, figure, peer, scale = (value) => value) {
  const values = Object.fromEntries(Object.entries(results).map(([name, result]) => [name, scale(result[figure])]))
  return { work, values, peer, ratio: values.factweave / values[peer] }
}

export function printComparisons(rows) {
  if (process.argv.includes('--json')) return console.log(JSON.stringify(rows))
  const names = [...new Set(rows.flatMap(({ values }) => Object.keys(values)))]
  const ratioOf = ({ ratio, peer }) => (peer ? `${format(ratio)} × ${peer}` : '')
  printTable(
    ['work', ...names, 'ratio'],
    rows.map((row) => [row.work, ...names.map((name) => row.values[name]), ratioOf(row)]),
  )
}
