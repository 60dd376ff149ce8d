import {
  type AnyMemory,
  compareSaid,
  type Draft,
  fail,
  isObject,
  isTexts,
  type Pin,
  quote,
  type Receipt,
  type Replica,
  replicaOf,
  type StoredRecord,
} from '../../core/index.js'
import { apply, subjectsOfProposal } from './apply.js'
import { newsOn } from './news.js'
import type { Proposal } from './types.js'

/** The record types of a proposal that waits, and of the user's word on it. The topic of the second is its id. */
const PROPOSAL = 'proposal'
const SETTLED = 'settled'

function isProposal(value: unknown): value is Proposal {
  if (!isObject(value)) return false
  const { id, action, key, quote: words, thread, message, saidAt, versions = [] } = value
  const areTexts = [id, key, words, thread, message].every((one) => typeof one === 'string')
  return areTexts && isTexts(versions) && typeof saidAt === 'number' && (action === 'add' || action === 'retract')
}

export function propose(replica: Replica, view: Pin, proposal: Proposal): Receipt {
  const options = { about: subjectsOfProposal(proposal) }
  return replica.commit((draft) => draft.record(PROPOSAL, proposal, options), {
    source: 'inferred',
    basedOn: view,
  })
}

/** What learning has left for the user to confirm, oldest first. No model is shown it meanwhile. */
export function proposals(memory: AnyMemory): Proposal[] {
  const { ledger } = replicaOf(memory)
  const values = [...ledger.records(PROPOSAL)].sort(compareSaid).map(({ value }): unknown => value)
  const found = values.filter(isProposal).filter(({ id }) => !ledger.records(SETTLED, id).length)
  return [...new Map(found.map((one) => [one.id, one])).values()]
}

/** Gives the user's word on a proposal, on any device and offline too. One that they accept is `stated`. */
export function settle(memory: AnyMemory, id: string, isAccepted: boolean): Receipt {
  if (typeof isAccepted !== 'boolean') fail('invalid_argument', "settle takes a proposal's id, and true or false.")
  const replica = replicaOf(memory)
  const proposal =
    proposals(memory).find((one) => one.id === id) ?? fail('not_found', `No proposal ${quote(String(id))} is waiting.`)
  const end = (draft: Draft) => void draft.record(SETTLED, isAccepted, { topic: id })
  const view = replica.pin()
  const news = isAccepted ? newsOn(view, proposal) : 'It was declined.'
  return typeof news === 'string'
    ? replica.commit(end, { source: 'stated' })
    : apply(replica, view, news, 'stated', end)
}

/** The old records that no longer ask anything: settled proposals with the word on them, and those that would change nothing. */
export function spentProposals(view: Pin, isOld: (record: StoredRecord) => boolean): StoredRecord[] {
  const isStale = (proposal: Proposal) =>
    (proposal.validTo ?? Infinity) <= view.asOf ||
    // A schema that lacks the key cannot tell.
    ((!proposal.key || !!view.schema.declarationOf(proposal.key)) && typeof newsOn(view, proposal) === 'string')
  const words = view.ledger.recordsOf(SETTLED).filter((record) => view.sees(record) && isOld(record))
  const settled = new Set(words.map(({ topic }) => topic))
  const isSpent = (record: StoredRecord, value: unknown = record.value) =>
    isProposal(value) && (settled.has(value.id) || (isOld(record) && isStale(value)))
  return view
    .records(PROPOSAL)
    .filter((record) => isSpent(record))
    .concat(words)
}
