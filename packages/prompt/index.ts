// What the other folders may use, beyond public.ts.
export { catalogOf } from './catalog.js'
export { inertJson, inertKey, inertLine, inertLines, openTag } from './escape.js'
export { Fact, factOf, noteLine } from './fact.js'
export { jsonText, type OpaquePart, partsOf, partText, type Role, textOf } from './message.js'
export * from './public.js'
export * from './record-types.js'
export { fill, frameTokens, renderKeys } from './render.js'
export { checkBudget, counterOf } from './tokens.js'
