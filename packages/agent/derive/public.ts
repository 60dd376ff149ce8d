export type { Derivation, DerivationContext, DerivedFacts, WatchedMessage } from './derivation.js'
export { type Derivations, type DerivationsOptions, startDerivations } from './runner.js'
export { type Sources, sourcesOf } from './runs.js'
