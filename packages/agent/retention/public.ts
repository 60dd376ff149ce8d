export { type PruneOptions, type Pruning, prune, type RetentionPolicy } from './prune.js'
