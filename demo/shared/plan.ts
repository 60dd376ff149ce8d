import { startDerivations } from 'factweave/agent'
import type { Companion } from './schema.js'

/** The plan is derived from the city, so it changes with the city, and is forgotten or erased with it. */
export const keepPlanning = (memory: Companion) =>
  startDerivations(memory, {
    plan: { keys: ['city'], writes: ['plan'], fromFacts: ([city]) => city && { plan: `A walk around ${city[1]}` } },
  })
