import { parseArgs } from 'node:util'
import { CASES_PER_SEED, fuzz } from './fuzz.js'

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, cases: { type: 'string', default: '100000' } },
})
const [seed, cases] = [Number(values.seed), Number(values.cases)]
if (!Number.isSafeInteger(seed) || !(cases >= 1)) throw new Error('Usage: npm run fuzz -- [--seed 1] [--cases 100000]')

const seeds = Math.ceil(cases / CASES_PER_SEED)
console.table(await fuzz(seed, seeds))
console.log(`${seeds * CASES_PER_SEED} cases passed against the decoders, and as many against admission.`)
