/** @jsxImportSource preact */
import { useRef, useState } from 'preact/hooks'
import { type Claim, type Explanation, history, type Memory, type View } from '../../core/index.js'
import type { Deliveries } from './deliveries.js'
import { BY_HAND } from './edits.js'
import { EditForm, EraseForm, isCollection } from './fact-forms.js'
import { absenceText, authorText, claimText, LOSS_WORDS, SOURCE_WORDS, timeText, valueText } from './words.js'

interface Props {
  memory: Memory
  view: View
  name: string
  rivals: readonly Claim[] | undefined
  /** Undefined in the past, which is read-only. */
  deliveries: Deliveries | undefined
}

const DELIVERY_WORDS = { unsaved: 'Not saved', saved: 'Saved here', synced: 'Synced' }
const MOST_CLAIMS = 20
const MOST_AUTHORS = 3
const MOST_MEMBERS = 50
/** A longer key would break in its column, so it gets a line of its own. */
const LONGEST_KEY_BESIDE = 11

const Author = ({ claim }: { claim: Claim }) => (
  <span>
    <span class={`source ${claim.source}`}>{SOURCE_WORDS[claim.source]}</span> {authorText(claim)}
  </span>
)

function Claims({ standing, beaten }: Explanation) {
  const all = [...[...standing].reverse().map((claim) => ({ claim, reason: undefined })), ...beaten]
  return (
    <ul class="claims">
      {all.slice(0, MOST_CLAIMS).map(({ claim, reason }) => (
        <li key={claim.id}>
          {reason ? <s>{claimText(claim)}</s> : <b>{claimText(claim)}</b>}
          <span class="quiet"> · {reason ? LOSS_WORDS[reason] : 'in force'}</span>
          <div class="quiet">
            <Author claim={claim} /> at {timeText(claim.saidAt)}
            {claim.confidence < 1 && `, ${Math.round(claim.confidence * 100)}% sure`}
          </div>
          {claim.evidence?.quote && <q>{claim.evidence.quote}</q>}
        </li>
      ))}
      {all.length > MOST_CLAIMS && <li class="quiet">and {all.length - MOST_CLAIMS} more</li>}
    </ul>
  )
}

function Members({ members, remove }: { members: unknown[]; remove: ((member: unknown) => void) | undefined }) {
  return (
    <ul class="members">
      {members.slice(0, MOST_MEMBERS).map((member, index) => (
        <li key={`${index}:${valueText(member)}`}>
          {valueText(member)}
          {remove && (
            <button type="button" aria-label={`Remove ${valueText(member)}`} onClick={() => remove(member)}>
              ×
            </button>
          )}
        </li>
      ))}
      {members.length > MOST_MEMBERS && <li>and {members.length - MOST_MEMBERS} more</li>}
    </ul>
  )
}

export function FactRow({ memory, view, name, rivals, deliveries }: Props) {
  const [isOpen, setOpen] = useState(false)
  const [form, setForm] = useState<'edit' | 'erase'>()
  const [error, setError] = useState('')
  const toggle = useRef<HTMLButtonElement>(null)
  const kind = view.schema.declarationOf(name)?.kind
  const explanation = view.explain(name)
  const { value, winner, standing, beaten } = explanation
  const authors = [...new Map(standing.map((claim) => [claim.source + authorText(claim), claim]))].slice(-MOST_AUTHORS)
  // A claim that is valid at another time has not competed.
  const losers = beaten.filter(({ reason }) => reason !== 'outside_window')
  const loser = winner && !rivals && losers.find(({ claim }) => claimText(claim) !== claimText(winner))
  const delivery = deliveries?.of(history(view, name))
  const members = isCollection(kind) ? (value as unknown[]) : undefined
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
  const remove = (member: unknown) => attempt(() => memory.remove(name, member, BY_HAND))
  const resolve = (chosen: unknown) => attempt(() => memory.resolve(name, chosen, { ...BY_HAND, basedOn: view }))
  const Form = form === 'edit' ? EditForm : EraseForm

  return (
    <li class={name.length > LONGEST_KEY_BESIDE ? 'fact stacked' : 'fact'} aria-label={name}>
      <button type="button" class="key" ref={toggle} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {name}
      </button>
      <div class="value">
        {isGone && <i class="quiet">{rivals ? 'undecided' : members ? 'empty' : absenceText(explanation)}</i>}
        {!isGone && !members && valueText(value)}
        {members && <Members members={members} remove={isOpen && deliveries && kind === 'set' ? remove : undefined} />}
      </div>
      {delivery && <span class={`delivery ${delivery}`}>{DELIVERY_WORDS[delivery]}</span>}
      {!rivals && (
        <div class="meta quiet">
          {authors.map(([id, claim]) => (
            <Author key={id} claim={claim} />
          ))}
          {loser && (
            <span>
              {loser.reason === 'replaced' ? 'replaced' : 'beat'} <s>{claimText(loser.claim)}</s>
              {loser.claim.source === 'inferred' && ', a guess'}
            </span>
          )}
        </div>
      )}
      {rivals && (
        <div class="conflict">
          <p>In conflict: neither writer saw the other.</p>
          {kind === 'text' && <p>{rivals.map(claimText).join(' / ')}</p>}
          {(kind === 'text' ? [undefined] : rivals).map((claim) => (
            <button
              type="button"
              key={claim?.id}
              disabled={!deliveries}
              onClick={() => resolve(claim ? claim.value : value)}
            >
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
              {!isGone && action('Forget', () => attempt(() => memory.retract(name, BY_HAND)))}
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
