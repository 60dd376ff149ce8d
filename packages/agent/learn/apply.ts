import {
  CONSOLIDATED,
  type Draft,
  hashText,
  NOTE,
  type Pin,
  pendingNotes,
  type Receipt,
  type Replica,
  SOURCES,
  type Source,
  sameJson,
  subjects,
  subjectsOfThread,
} from '../../core/index.js'
import { essenceOf, noteIdOf } from '../tools/free-form.js'
import { isCounted, isFromOtherVersion } from './news.js'
import type { Proposal } from './types.js'

/** A note that is replaced or retracted leaves the prompt as a consolidated one does, and stays in history. */
function stageOnNotes(
  draft: Draft,
  { id, action, value, replaces, quote, thread, message }: Proposal,
  source: Source,
): void {
  const old = action === 'retract' ? value : replaces
  for (const note of typeof old === 'string' ? pendingNotes(draft.basis) : []) {
    const mayGo = essenceOf(note.text) === essenceOf(old as string) && (source === 'stated' || note.source !== 'stated')
    if (mayGo) draft.record(CONSOLIDATED, null, { topic: note.id, about: [subjects.message(note.id)] })
  }
  if (action === 'retract') return
  // With the id that a tool gives it, its erasure can be told by its text. That id is spent once it has been replaced.
  const usual = noteIdOf(String(value))
  const noteId = draft.basis.ledger.records(CONSOLIDATED, usual).length ? `note-${hashText(id)}` : usual
  const evidence = { quote, messages: [message], thread }
  draft.record(NOTE, { id: noteId, text: value }, { about: [noteId, message].map(subjects.message), evidence })
}

/** Takes back what the message added before it was edited. */
function stageOnCounter(draft: Draft, proposal: Proposal, source: Source): void {
  const { key, value } = proposal
  const standing = draft.basis.state(key)?.standing ?? []
  const edited = standing.filter(isFromOtherVersion(proposal))
  if (edited.some(({ rank }) => rank > SOURCES.indexOf(source))) return void draft.staging.noteOutranked(key)
  if (edited.length) draft.claim(key, { op: 'retract', replaces: edited.map(({ id }) => id) })
  if (!standing.some(isCounted(proposal))) draft.increment(key, value as number)
}

function stageOnKey(draft: Draft, proposal: Proposal, source: Source): void {
  const { action, key, value, replaces, validTo, saidAt } = proposal
  const kind = draft.schema.declarationOf(key)?.kind
  const window = { validTo }
  // A memory tool has stored it from the same message, as if it were for good.
  const isLasting =
    validTo !== undefined &&
    draft
      .state(key)
      ?.standing.some((one) => one.saidAt === saidAt && one.validTo > validTo && sameJson(one.value, value))
  if (action === 'retract' || (isLasting && (kind === 'set' || kind === 'fact'))) {
    if (kind === 'set') draft.remove(key, value)
    else draft.retract(key)
  }
  if (action === 'retract') return
  if (kind === 'set') {
    if (replaces !== undefined) draft.remove(key, replaces, window)
    draft.add(key, value, window)
  } else if (kind === 'list') draft.append(key, value, window)
  else if (kind === 'counter') stageOnCounter(draft, proposal, source)
  else draft.set(key, value, window)
}

/** All whose erasure must take a record that repeats the proposal. */
export const subjectsOfProposal = ({ id, key, value, thread, message }: Proposal): string[] => [
  ...subjectsOfThread(thread).repeating([message]),
  ...(key
    ? [subjects.derived(key), subjects.key(key)]
    : [noteIdOf(String(value)), `note-${hashText(id)}`].map(subjects.message)),
]

/** One commit, dated by its message and based on the view that the model read. To make it twice counts once. */
export function apply(
  replica: Replica,
  view: Pin,
  proposal: Proposal,
  source: Source,
  more?: (draft: Draft) => void,
): Receipt {
  const { id, key, quote, thread, message, saidAt } = proposal
  return replica.commit(
    (draft) => {
      if (key) stageOnKey(draft, proposal, source)
      else stageOnNotes(draft, proposal, source)
      more?.(draft)
    },
    { source, saidAt, basedOn: view, evidence: { quote, messages: [message], thread }, idempotencyKey: `learn:${id}` },
  )
}
