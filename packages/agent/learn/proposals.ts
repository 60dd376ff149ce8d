import {
  type AnyMemory,
  compareSaid,
  type Draft,
  fail,
  fieldsOf,
  isObject,
  isTexts,
  type Json,
  type KeySpace,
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

/** A proposal is stored as its claim would be: under the key's first name, with its values in each form. */
interface Stored extends Proposal {
  /** The operation of that claim. Unset where its writer knew no earlier version of the key. */
  readonly op?: string | undefined
  readonly valueAs?: unknown
  readonly replacesAs?: unknown
}

function toStored(replica: Replica, proposal: Proposal): Stored {
  const lineage = proposal.key ? replica.lineageOf(proposal.key) : undefined
  if (!lineage) return proposal
  const stored = (value: Json | undefined) => fieldsOf(value === undefined ? {} : lineage.formsIfAny(value))
  const [{ v: value, as: valueAs }, { v: replaces, as: replacesAs }] = [
    stored(proposal.value),
    stored(proposal.replaces),
  ]
  const [op] = lineage.today.declaration.rule.ops
  return { ...proposal, key: lineage.names[0], op, value, valueAs, replaces, replacesAs }
}

/** In this version's terms. One that it cannot put so is left to a version that can. */
function fromStored(replica: KeySpace, { op: given, valueAs, replacesAs, ...proposal }: Stored): Proposal[] {
  if (!proposal.key) return [proposal]
  const lineage = replica.lineageOf(proposal.key)
  const key = replica.nameOf(proposal.key)
  const own = replica.schema.declarationOf(key)?.rule.ops[0]
  const op = given ?? lineage?.versions[lineage.spellings.indexOf(proposal.key)]?.declaration.rule.ops[0] ?? own
  const read = (v: Json | undefined, as: unknown) => (lineage ? lineage.read({ k: proposal.key, op, v, as }) : v)
  const [value, replaces] = [read(proposal.value, valueAs), read(proposal.replaces, replacesAs)]
  if (value === undefined && (proposal.value !== undefined || valueAs)) return []
  const today = { ...proposal, key, ...(lineage && { value, replaces }) }
  if (op === own || !own) return [today]
  // The fact has become a set, and the user is asked about each member.
  const members = lineage && Array.isArray(value) ? value : []
  return members.map((member, at) => ({ ...today, id: at ? `${today.id}.${at}` : today.id, value: member }))
}

export function propose(replica: Replica, view: Pin, proposal: Proposal): Receipt {
  const options = { about: subjectsOfProposal(proposal) }
  return replica.commit((draft) => draft.record(PROPOSAL, toStored(replica, proposal), options), {
    source: 'inferred',
    basedOn: view,
  })
}

/** What learning has left for the user to confirm, oldest first. No model is shown it meanwhile. */
export function proposals(memory: AnyMemory): Proposal[] {
  const replica = replicaOf(memory)
  const { ledger } = replica
  const values = [...ledger.records(PROPOSAL)].sort(compareSaid).map(({ value }): unknown => value)
  const found = values
    .filter(isProposal)
    .flatMap((one) => fromStored(replica, one))
    .filter(({ id }) => !ledger.records(SETTLED, id).length)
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
  const waiting = new Set<string>()
  const isSpent = (record: StoredRecord, value: unknown = record.value) => {
    if (!isProposal(value)) return false
    const asked = fromStored(view.replica, value)
    if (!asked.length) return settled.has(value.id)
    if (asked.every((one) => settled.has(one.id) || (isOld(record) && isStale(one)))) return true
    // The word on one of its members must stay while another waits.
    for (const { id } of asked) waiting.add(id)
    return false
  }
  const spent = view.records(PROPOSAL).filter((record) => isSpent(record))
  return spent.concat(words.filter(({ topic }) => !waiting.has(topic)))
}
