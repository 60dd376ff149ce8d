import {
  declare,
  defineSchema,
  fail,
  hashText,
  isName,
  isObject,
  type Json,
  memoize,
  type Replica,
  setRule,
  subjects,
} from '../../core/index.js'
import { indexOf, noteHitId } from '../search/index.js'

/** One end of a link: the key of a fact or a document, or a note. */
export type LinkEnd = string | { readonly note: string }

export interface Edge {
  readonly from: LinkEnd
  readonly relation: string
  readonly to: LinkEnd
}

/**
 * A link is a member of two sets, one for each end, in a scope of its own. So it merges as any member
 * does, and following it either way costs only the links of that end. The number is the format's version.
 */
const SCOPE = 'links.1'
const schema = defineSchema({ '*': declare('set', undefined, setRule) })

export const linkStoreOf = /* @__PURE__ */ memoize((replica: Replica) =>
  replica.scoped(replica.scope ? `${SCOPE}/${replica.scope}` : SCOPE, schema),
)

/** The key of an end's set. Hashed, as the end's own key may already be as long as a key can be. */
export const setOf = (end: LinkEnd) => hashText(typeof end === 'string' ? `key ${end}` : `note ${end.note}`)

const isEnd = (value: unknown): value is LinkEnd => isName(value) || (isObject(value) && isName(value.note))

export function checkEnd(end: LinkEnd): LinkEnd {
  if (!isEnd(end)) fail('invalid_argument', 'An end of a link must be a key, or { note: id }.')
  return typeof end === 'string' ? end : { note: end.note }
}

/** A link names a key as its claims do, by its first name, so that it is the same link to every version of the app. */
export const storedEnd = (replica: Replica, end: LinkEnd): LinkEnd =>
  typeof end === 'string' ? replica.namesOf(end)[0] : end

export const todaysEnd = (replica: Replica, end: LinkEnd): LinkEnd =>
  typeof end === 'string' ? replica.nameOf(end) : end

/** Any peer may have written the member. */
export function edgeOf(member: Json | undefined): Edge | undefined {
  if (!isObject(member)) return undefined
  const { from, relation, to } = member
  return isEnd(from) && isName(relation) && isEnd(to) ? { from, relation, to } : undefined
}

/** What, once erased, takes the links of this end with it. */
export function subjectsOfEnd(replica: Replica, end: LinkEnd): string[] {
  if (typeof end !== 'string') return [subjects.message(end.note)]
  return [...replica.subjectsOf('key', end), ...(replica.scope ? [subjects.scope(replica.scope)] : [])]
}

/** The value of a key or the text of a note. Undefined where it is retracted, expired or erased. */
export function valueAt(replica: Replica, end: LinkEnd): Json | undefined {
  if (typeof end === 'string') return replica.state(end, replica.now())?.value
  const index = indexOf(replica)
  index.catchUp(replica.now())
  return index.remark(noteHitId(end.note))?.item.found.text
}
