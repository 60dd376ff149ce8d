import { seeded } from '../support/random.js'
import { fuzzAdmission } from './admission.js'
import { fuzzDecoders } from './decoders.js'

/** Each seed runs this many cases against the decoders, and as many against admission. */
export const CASES_PER_SEED = 25

/** Returns how many cases ended in each way. A failure names the seed that replays it. */
export async function fuzz(firstSeed: number, seeds: number) {
  const counts = {}
  const count = (outcome) => {
    counts[outcome] = (counts[outcome] ?? 0) + 1
  }
  for (let seed = firstSeed; seed < firstSeed + seeds; seed++) {
    try {
      fuzzDecoders(seeded(seed), CASES_PER_SEED, count)
      await fuzzAdmission(seeded(seed), CASES_PER_SEED, count)
    } catch (cause) {
      throw new Error(`Replay with: npm run fuzz -- --seed ${seed} --cases ${CASES_PER_SEED}\n${cause.message}`, {
        cause,
      })
    }
  }
  return counts
}
