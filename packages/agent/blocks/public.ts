export {
  type Block,
  type BlockContext,
  block,
  type LoadableItem,
  type LoadableProvider,
  type ReadOnlyProvider,
  type SearchableProvider,
  type WritableProvider,
} from './block.js'
export { type RulesOptions, rules } from './rules.js'
