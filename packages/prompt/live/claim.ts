import { CLOSING_PREFIX, isGone, isId, isName, isObject, isTexts } from '../../core/index.js'
import type { Place } from '../conversation/branch.js'
import { frontOf, holds } from '../conversation/front.js'
import type { Node } from '../conversation/nodes.js'
import type { Tree } from '../conversation/tree.js'
import { upFrom } from './open-calls.js'
import { closingIdOf } from './owed.js'
import { eventOf, keyOf } from './turn-event.js'

/**
 * What a reply set out to answer, and where. It is plain JSON: a stateless caller hands it back with each request, and
 * a watcher needs it to keep the text that it stops.
 */
export interface Claim {
  readonly lease: string
  /** The `keyOf` its question, and the record that it goes on from. */
  readonly key: string
  readonly at?: string | undefined
  /** The keys of the messages that were waiting with its question. */
  readonly also?: readonly string[] | undefined
  /** The key of the thread's last question, where an earlier reply is being regenerated. */
  readonly turn?: string | undefined
  readonly join: readonly string[]
  readonly instead?: readonly string[] | undefined
  /** As `Owed.serves` and `Marks.knew`. */
  readonly again?: string | undefined
  readonly knew?: number | undefined
  /** The records of the thread's event and of its lead, as it began. */
  readonly event?: string | undefined
  readonly lead?: string | undefined
  /** Set where no server granted the lease, so that another reply may stand beside this one. */
  readonly isAlone?: boolean | undefined
  /** Set where it finishes a reply beside which another is whole already, and has the usual closing id. */
  readonly isSecond?: boolean | undefined
}

const areIds = (ids: unknown) => isTexts(ids) && (ids as string[]).every(isId)

export function isClaim(value: unknown): value is Claim {
  if (!isObject(value)) return false
  const { lease, key, at = key, turn = key, join, instead = [], also = [], again = lease, knew = 0 } = value
  return isName(lease) && isName(again) && Number.isFinite(knew) && [[key, at, turn], join, instead, also].every(areIds)
}

export const stepIdOf = (lease: string, step: number): string => `${lease}.${step}`

export const questionOfClaim = (tree: Tree, { key }: Claim): Node | undefined =>
  tree.refresh().nodes.get(tree.currentId(key))

/** Where its next step goes. */
export function placeOf(tree: Tree, claim: Claim): Place {
  const { lease, at, join, instead } = claim
  const own = tree.refresh().replies.get(lease)
  if (own) return { parent: own, join: [] }
  return { parent: tree.nodes.get(tree.currentId(at ?? claim.key)) ?? questionOfClaim(tree, claim), join, instead }
}

/** The key of the last question that the reply has taken in. A tool loop takes in those that were sent meanwhile. */
export function currentKeyOf(tree: Tree, claim: Claim): string {
  const { parent, join } = placeOf(tree, claim)
  const questionIn = (nodes: readonly Node[]) => nodes.filter(({ message }) => message?.role === 'user').pop()
  let question = questionIn(tree.messageNodes(join))
  for (const node of upFrom(tree, parent)) {
    question ??= questionIn([...tree.messageNodes(node.join), node])
    if (question) break
  }
  return question ? keyOf(question) : claim.key
}

export const closingIdFor = (tree: Tree, claim: Claim): string =>
  claim.isAlone || claim.isSecond ? CLOSING_PREFIX + claim.lease : closingIdOf(claim.again ?? currentKeyOf(tree, claim))

/** Whether any message that the reply answers has been erased, also one that it took in on the way. */
export function hasLostQuestion(tree: Tree, claim: Claim): boolean {
  if (!questionOfClaim(tree, claim)) return true
  const keys = [...(claim.also ?? []), ...claim.join]
  for (const node of upFrom(tree, tree.replies.get(claim.lease))) {
    if (node.marks.reply !== claim.lease) break
    keys.push(...node.join)
  }
  return keys.some((key) => isGone(tree.ledger, key))
}

/** Why the reply must end now, if it must. An edit or a request to regenerate stops it too. */
export function interruptionOf(tree: Tree, claim: Claim): 'erased' | 'stopped' | undefined {
  const question = questionOfClaim(tree, claim)
  if (!question || hasLostQuestion(tree, claim)) return 'erased'
  const key = currentKeyOf(tree, claim)
  const event = eventOf(tree.ledger, tree.threadId)
  const { lead } = tree
  if (event && event.id !== claim.event) {
    const isMeant = event.reply
      ? event.reply === claim.lease
      : [claim.key, claim.turn, key, lead && keyOf(lead)].includes(event.key)
    if (event.is === 'stopped' && isMeant) return 'stopped'
    if (event.again && event.again.id !== claim.again && !tree.regenerated.has(event.again.id)) return 'stopped'
  }
  if (tree.messages.get(closingIdFor(tree, claim))?.some(({ marks }) => marks.stopped)) return 'stopped'
  const hasMoved = lead?.message?.role === 'user' && keyOf(lead) !== claim.lead
  return hasMoved && !holds(frontOf(tree), question) ? 'stopped' : undefined
}
