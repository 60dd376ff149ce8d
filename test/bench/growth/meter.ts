import { medians } from '../figures.mjs'

/** What ten times the size should do to a cost: `flat` work touches as much as before, `linear` work ten times that. */
export type Expected = 'flat' | 'linear'

/** Runs one round of some work, and gives its CPU milliseconds for one call. */
type Round = (round: number) => Promise<number>

async function cpuMs(run: () => unknown): Promise<number> {
  const start = process.cpuUsage()
  await run()
  const { user, system } = process.cpuUsage(start)
  return (user + system) / 1000
}

function meterFor(read: (work: string, expected: Expected, rounds: number, round: Round) => Promise<void>) {
  /** `step` is called `calls` times a round, with a number that it has not had before. */
  const repeated = (expected: Expected) => (work: string, calls: number, step: (index: number) => unknown) =>
    read(work, expected, 9, async (round) => {
      const ms = await cpuMs(async () => {
        for (let index = round * calls; index < (round + 1) * calls; index++) {
          const result = step(index)
          if (result instanceof Promise) await result
        }
      })
      return ms / calls
    })

  /** Work on a fresh memory, which `run` returns. Neither `before` nor the closing is counted. */
  const cold = (work: string, run, { before = () => undefined, expected = 'linear' as Expected } = {}) =>
    read(work, expected, 3, async () => {
      let memory = await before()
      const ms = await cpuMs(async () => {
        memory = await run(memory)
      })
      await memory.close()
      return ms
    })

  return { flat: repeated('flat'), linear: repeated('linear'), cold }
}

export interface Scenario {
  /** What the size counts. */
  unit: string
  usual: number
  run(size: number, meter: ReturnType<typeof meterFor>, dir: string): Promise<void>
}

/**
 * Runs a scenario at both sizes side by side. At each reading one waits for the other, and then they take turns, so
 * that both meet the same noise and equally compiled code.
 */
export async function compareSizes({ unit, usual, run }: Scenario, dir: string) {
  const rows = []
  const sizes = { usual, 'ten times': usual * 10 }
  const waiting = []
  const meterAt = (name: string) =>
    meterFor(async (work, expected, rounds, round) => {
      if (!waiting.length) return new Promise((resume) => waiting.push({ name, round, resume }))
      const other = waiting.pop()
      const sides = { [name]: { round, count: 0 }, [other.name]: { round: other.round, count: 0 } }
      const results = await medians(Object.keys(sizes), rounds, async (side) => ({
        ms: await sides[side].round(sides[side].count++),
      }))
      const values = { usual: results.usual.ms, 'ten times': results['ten times'].ms }
      rows.push({ work, unit, size: usual, expected, values, peer: 'usual', ratio: values['ten times'] / values.usual })
      other.resume()
    })
  await Promise.all(Object.entries(sizes).map(([name, size]) => run(size, meterAt(name), `${dir}/${size}`)))
  return rows
}
