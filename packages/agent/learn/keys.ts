import { type Declaration, isName, type Replica } from '../../core/index.js'
import { EVERY_KEY, type KeyFilter } from '../../prompt/index.js'
import { minSourceOf } from '../blocks/index.js'
import { freeDeclarations } from '../tools/definitions.js'
import { hasMemories, MEMORIES } from '../tools/free-form.js'

/** The keys that may be learned. Rules and texts steer the model, and are left to the user and to the tools. */
export interface Keys {
  readonly declared: readonly [string, Declaration][]
  /** Where a memory goes that fits no key: the set `memories`, or with an empty name a note. Unset if that set is hidden. */
  readonly freeForm: string | undefined
  declarationOf(key: string): Declaration | undefined
}

const isLearnable = (declaration: Declaration) => declaration.kind !== 'text' && !minSourceOf(declaration)

export function keysOf(replica: Replica, admits: KeyFilter = EVERY_KEY): Keys {
  const setup = { replica, blocks: [], admits }
  return {
    declared: freeDeclarations(setup).filter(([key, one]) => isLearnable(one) && key !== MEMORIES),
    freeForm: hasMemories(setup) ? (admits(MEMORIES) ? MEMORIES : undefined) : '',
    declarationOf(key) {
      const isKey = isName(key) && !key.endsWith('*') && !Object.hasOwn(replica.schema.keys, `${key}*`) && admits(key)
      const declaration = isKey ? replica.schema.declarationOf(key) : undefined
      return declaration && isLearnable(declaration) ? declaration : undefined
    },
  }
}
