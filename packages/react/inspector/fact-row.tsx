/** @jsxImportSource preact */
import { useRef, useState } from 'preact/hooks'
import { type Claim, type Explanation, history, type Memory, type Receipt, type View } from '../../core/index.js'
import type { Deliveries } from './deliveries.js'
import { BY_HAND, reopenConflict, revertible, type Undoable } from './edits.js'
import { EditForm, EraseForm, isCollection } from './fact-forms.js'
import { beatenBy, replacedBy } from './losers.js'
import { Paged } from './paged.js'
import { absenceText, authorText, claimText, LOSS_WORDS, mentions, SOURCE_WORDS, timeText, valueText } from './words.js'

interface Props {
  memory: Memory
  view: View
  name: string
  filter: string
  rivals: readonly Claim[] | undefined
  /** Undefined in the past, which is read-only. */
  deliveries: Deliveries | undefined
  offerUndo(done: Undoable): void
}

const DELIVERY_WORDS = { unsaved: 'Not saved', saved: 'Saved here', synced: 'Synced' }
const FIRST_CLAIMS = 20
const MOST_AUTHORS = 3
const FIRST_MEMBERS = 50
/** A longer key would break in its column, so it gets a line of its own. */
const LONGEST_KEY_BESIDE = 11

/** Who writes down a quoted statement is not who made it. */
function Author({ claim }: { claim: Claim }) {
  const author = authorText(claim)
  const isQuoted = claim.source === 'stated' && claim.evidence?.quote && author
  return (
    <span>
      <span class={`source ${claim.source}`}>{SOURCE_WORDS[claim.source]}</span>
      {isQuoted ? ', saved' : ''} {author}
    </span>
  )
}

const Loser = ({ verb, claim }: { verb: string; claim: Claim }) => (
  <span>
    {verb} <s>{claimText(claim)}</s>
    {claim.source === 'inferred' && ', a guess'}
  </span>
)

function Claims({ standing, beaten }: Explanation) {
  const all = [...[...standing].reverse().map((claim) => ({ claim, reason: undefined })), ...beaten]
  return (
    <Paged class="claims" items={all} first={FIRST_CLAIMS}>
      {({ claim, reason }) => (
        <li key={claim.id}>
          {reason ? <s>{claimText(claim)}</s> : <b>{claimText(claim)}</b>}
          <span class="quiet"> · {reason ? LOSS_WORDS[reason] : 'in force'}</span>
          <div class="quiet">
            <Author claim={claim} /> at {timeText(claim.saidAt)}
            {claim.confidence < 1 && `, ${Math.round(claim.confidence * 100)}% sure`}
          </div>
          {claim.evidence?.quote && <q>{claim.evidence.quote}</q>}
        </li>
      )}
    </Paged>
  )
}

function Members({ members, remove }: { members: unknown[]; remove: ((member: unknown) => void) | undefined }) {
  return (
    <Paged class="members" items={members} first={FIRST_MEMBERS}>
      {(member, index) => (
        <li key={`${index}:${valueText(member)}`}>
          {valueText(member)}
          {remove && (
            <button type="button" aria-label={`Remove ${valueText(member)}`} onClick={() => remove(member)}>
              ×
            </button>
          )}
        </li>
      )}
    </Paged>
  )
}

export function FactRow({ memory, view, name, filter, rivals, deliveries, offerUndo }: Props) {
  const [isOpen, setOpen] = useState(false)
  const [form, setForm] = useState<'edit' | 'erase'>()
  const [error, setError] = useState('')
  const toggle = useRef<HTMLButtonElement>(null)
  const kind = view.schema.declarationOf(name)?.kind
  const explanation = view.explain(name)
  const { value, winner, standing } = explanation
  const authors = [...new Map(standing.map((claim) => [claim.source + authorText(claim), claim]))].slice(-MOST_AUTHORS)
  const replaced = winner && replacedBy(view, winner)
  const beaten = winner && beatenBy(explanation)
  const delivery = deliveries?.of(history(view, name))
  const members = isCollection(kind) ? (value as unknown[]) : undefined
  const matching = mentions(name, filter) ? members : members?.filter((member) => mentions(member, filter))
  const isGone = members ? !members.length : value === undefined

  const cancel = () => {
    setForm(undefined)
    setError('')
    toggle.current?.focus()
  }
  const attempt = (write: () => unknown) => {
    try {
      write()
      cancel()
    } catch (cause) {
      setError((cause as Error).message)
    }
  }
  const action = (label: string, onClick: () => void) => (
    <button type="button" aria-label={`${label} ${name}`} onClick={onClick}>
      {label}
    </button>
  )
  const undoably = (text: string, write: () => Receipt) =>
    attempt(() => offerUndo(revertible(memory, name, write(), text)))
  const remove = (member: unknown) =>
    undoably(`Removed ${valueText(member)} from ${name}`, () => memory.remove(name, member, BY_HAND))
  const forget = () => undoably(`Forgot ${name}`, () => memory.retract(name, BY_HAND))
  const keep = (claim: Claim | undefined) =>
    attempt(() => {
      const { validFrom, validTo } = claim ?? {}
      const options = { ...BY_HAND, basedOn: view, validFrom, validTo }
      const { id: commit } = memory.resolve(name, claim ? claim.value : value, options)
      // To keep both versions of a text loses nothing.
      if (!claim || !rivals) return
      const undo = () => reopenConflict(memory, name, rivals)
      offerUndo({ key: name, commit, text: `Kept ${claimText(claim)} as ${name}`, undo })
    })
  const Form = form === 'edit' ? EditForm : EraseForm

  return (
    <li class={name.length > LONGEST_KEY_BESIDE ? 'fact stacked' : 'fact'} aria-label={name}>
      <button type="button" class="key" ref={toggle} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {name}
      </button>
      <div class="value">
        {isGone && <i class="quiet">{rivals ? 'undecided' : members ? 'empty' : absenceText(explanation)}</i>}
        {!isGone && !members && valueText(value)}
        {matching && (
          <Members members={matching} remove={isOpen && deliveries && kind === 'set' ? remove : undefined} />
        )}
      </div>
      {delivery && <span class={`delivery ${delivery}`}>{DELIVERY_WORDS[delivery]}</span>}
      {!rivals && (
        <div class="meta quiet">
          {authors.map(([id, claim]) => (
            <Author key={id} claim={claim} />
          ))}
          {winner?.validTo !== undefined && <span>until {timeText(winner.validTo)}</span>}
          {replaced && <Loser verb="replaced" claim={replaced} />}
          {beaten && <Loser verb="beat" claim={beaten} />}
        </div>
      )}
      {rivals && (
        <div class="conflict">
          <p>In conflict: neither writer saw the other.</p>
          {kind === 'text' && <p>{rivals.map(claimText).join(' / ')}</p>}
          {(kind === 'text' ? [undefined] : rivals).map((claim) => (
            <button type="button" key={claim?.id} disabled={!deliveries} onClick={() => keep(claim)}>
              Keep <b>{claim ? claimText(claim) : 'both'}</b> <span class="quiet">{claim && authorText(claim)}</span>
            </button>
          ))}
        </div>
      )}
      {isOpen && (
        <div class="details">
          <Claims {...explanation} />
          {deliveries && form && <Form {...{ memory, name, attempt, cancel }} />}
          {deliveries && !form && (
            <div class="form">
              {action(members ? 'Add to' : 'Edit', () => setForm('edit'))}
              {!isGone && action('Forget', forget)}
              {action('Erase', () => setForm('erase'))}
            </div>
          )}
        </div>
      )}
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
    </li>
  )
}
