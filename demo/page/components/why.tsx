import { explainReply, type ReplyExplanation, type ShownFact } from 'factweave/prompt'
import { useEffect, useState } from 'react'
import type { Companion } from '../../shared/schema.js'
import { factText } from '../../shared/words.js'
import type { Chat } from '../device.js'

interface Props {
  memory: Companion
  thread: Chat
  replyId: string
}

const SOURCES = { stated: 'You set it by hand', observed: 'The app observed it', inferred: 'A guess' }
const GAPS = {
  complete: '',
  partial: 'Some of what it was shown has been erased, or has not arrived.',
  gone: 'What it was shown has been erased or pruned.',
  no_request: 'No request to a model came before this reply.',
}

function fateOf({ status, current }: ShownFact): string | undefined {
  if (status === 'changed') return `Since changed to ${factText(current)}`
  return status === 'retracted' ? 'Since forgotten' : status === 'expired' ? 'Since expired' : undefined
}

function Fact({ fact }: { fact: ShownFact }) {
  const origins = fact.claims.map(({ quote, source, messages }) => {
    if (quote) return `You said “${quote}”`
    return source === 'stated' && messages.length ? 'From a message that is now erased' : SOURCES[source]
  })
  const fate = fateOf(fact)
  return (
    <li>
      {fact.key}: <b>{fact.value === undefined ? 'in conflict' : factText(fact.value)}</b>
      {[...new Set(origins)].map((origin) => (
        <small key={origin}>{origin}</small>
      ))}
      {fate && <small className="fate">{fate}</small>}
    </li>
  )
}

/** It is read again at each change, so a correction or an erasure shows while it is open. */
function useExplanation({ memory, thread, replyId }: Props) {
  const [found, setFound] = useState<ReplyExplanation | Error>()
  useEffect(() => {
    let latest: unknown
    const read = async () => {
      const reading = explainReply(thread, replyId).catch((error: Error) => error)
      latest = reading
      const result = await reading
      if (latest === reading) setFound(result)
    }
    const stops = [memory.subscribe(read), thread.subscribe(read)]
    void read()
    return () => {
      latest = undefined
      for (const stop of stops) stop()
    }
  }, [memory, thread, replyId])
  return found
}

const reveal = (element: HTMLElement | null) => element?.scrollIntoView({ block: 'nearest' })

export function Why(props: Props) {
  const found = useExplanation(props)
  if (!found) return null
  if (found instanceof Error) return <p className="aside failed">{found.message}</p>
  // The words of a reply come from its last step.
  const last = found.steps.at(-1) ?? ''
  const facts = found.facts.filter(({ steps }) => steps.includes(last))
  const recalled = found.items.filter(({ kind }) => kind === 'recall').flatMap(({ messages }) => messages)
  const hasAny = facts.length + recalled.length > 0
  return (
    <section className="explanation" aria-label="What it was shown" ref={reveal}>
      <p className="quiet">
        {hasAny
          ? 'Beside this chat, it was shown:'
          : found.journal === 'complete' && 'It was shown this chat, and no memory.'}{' '}
        {GAPS[found.journal]}
      </p>
      <ul>
        {facts.map((fact) => (
          <Fact key={fact.key} fact={fact} />
        ))}
        {recalled.map(({ id, text }) => (
          <li key={id}>
            recalled: <q>{text}</q>
          </li>
        ))}
      </ul>
    </section>
  )
}
