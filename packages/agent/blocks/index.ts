// What the other folders may use, beside the public API.
export type { Kind } from './block.js'
export { ask, blocksUnder, itemsOfBlock, MEMORY, type OpenBlock, openBlocks, textOfBlock } from './block-set.js'
export * from './public.js'
export { minSourceOf } from './rules.js'
export { blockSections, ruleSections } from './sections.js'
