/** @jsxImportSource preact */

import { useState } from 'preact/hooks'
import { partText, type Turn } from '../../prompt/index.js'
import { PRICES } from '../../prompt/render/tokens.js'
import type { Cost } from './cost.js'
import { counted, REBASE_WORDS } from './words.js'

export interface Logged {
  readonly number: number
  readonly cost: Cost
  /** Undefined once something that it may repeat has been erased. */
  readonly turn: Turn | undefined
}

interface Block {
  readonly role: string
  readonly parts: readonly { readonly text: string; readonly isMemory: boolean }[]
}

const whole = (value: number) => Math.round(value).toLocaleString()

/** The request in the order in which a model reads it, cut where the cached prefix ends. */
function blocksOf({ tools, system, messages }: Turn, cut: number): [cached: Block[], fresh: Block[]] {
  const head = [
    { role: 'tools', parts: tools.map((tool) => ({ text: JSON.stringify(tool), isMemory: false })) },
    ...system.map(({ kind, text }) => ({ role: 'system', parts: [{ text, isMemory: kind !== 'instructions' }] })),
  ]
  const said = messages.map(({ role, content }) => ({
    role,
    parts: content.map((part) => ({ text: partText(part), isMemory: part.type === 'text' && !!part.memory })),
  }))
  const all = [...head, ...said]
  const filled = (blocks: Block[]) => blocks.filter(({ parts }) => parts.length)
  return [filled(all.slice(0, cut)), filled(all.slice(cut))]
}

function Stretch({ kind, title, blocks }: { kind: string; title: string; blocks: Block[] }) {
  return (
    <section class={`stretch ${kind}`} aria-label={kind === 'cached' ? 'Cached prefix' : 'New bytes'}>
      <h3>{title}</h3>
      {blocks.map(({ role, parts }, index) => (
        <div class="block" key={index}>
          <span class="quiet">{role}</span>
          <div>
            {parts.map(({ text, isMemory }, at) => (
              <pre key={at} class={isMemory ? 'memory' : ''}>
                {text}
              </pre>
            ))}
          </div>
        </div>
      ))}
    </section>
  )
}

function Request({ number, turn, cost: { actual } }: Logged) {
  if (!turn) return <p class="note scroll">Request {number} is no longer shown, as something has been erased since.</p>
  const [cached, fresh] = blocksOf(turn, actual.cachedBlocks)
  const why = fresh.length ? turn.rebase && REBASE_WORDS[turn.rebase] : 'it repeats an earlier request'
  const cause = why ? `, as ${why}` : ''
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="scroll request" tabIndex={0} aria-label={`Request ${number}`}>
      <div>
        {cached.length > 0 && (
          <Stretch kind="cached" title={`Cached prefix · ${counted(actual.cached, 'token')}`} blocks={cached} />
        )}
        <Stretch
          kind="fresh"
          title={`New in turn ${number} · ${counted(actual.fresh, 'token')}${cause}`}
          blocks={fresh}
        />
      </div>
    </section>
  )
}

/** The bars are one stop for Tab, and the arrow keys move among them. */
function stepThrough(event: KeyboardEvent): void {
  const { previousElementSibling, nextElementSibling, parentElement } = event.target as HTMLElement
  const bars: Record<string, Element | null | undefined> = {
    ArrowLeft: previousElementSibling,
    ArrowRight: nextElementSibling,
    Home: parentElement?.firstElementChild,
    End: parentElement?.lastElementChild,
  }
  const bar = bars[event.key] as HTMLElement | null | undefined
  if (!bar || event.altKey || event.metaKey) return
  event.preventDefault()
  bar.focus()
  bar.click()
}

function Chart({ log, shown, choose }: { log: readonly Logged[]; shown: Logged; choose(number: number): void }) {
  const top = Math.max(1, ...log.flatMap(({ cost }) => [cost.actual.price, cost.onTop.price]))
  const total = (side: keyof Cost) => log.reduce((sum, { cost }) => sum + cost[side].price, 0)
  const saving = Math.round((1 - total('actual') / total('onTop')) * 100)
  return (
    <figure class="chart">
      <figcaption>
        <h3>Input cost per turn</h3>
        <span class="quiet">
          {Math.abs(saving)}% {saving < 0 ? 'more' : 'less'} over {counted(log.length, 'turn')}
        </span>
      </figcaption>
      <div class="bars" role="toolbar" aria-label="Turns" onKeyDown={stepThrough}>
        {log.map(({ number, cost: { actual, onTop } }) => {
          const label = `Turn ${number}: ${whole(actual.price)} with factweave, ${whole(onTop.price)} with memory on top`
          return (
            <button
              type="button"
              key={number}
              title={label}
              aria-label={label}
              aria-pressed={number === shown.number}
              tabIndex={number === shown.number ? 0 : -1}
              onClick={() => choose(number)}
            >
              <span class="actual" style={{ height: `${(actual.price / top) * 100}%` }} />
              <span class="on-top" style={{ height: `${(onTop.price / top) * 100}%` }} />
            </button>
          )
        })}
      </div>
      <p class="legend">
        <span>Turn {shown.number}</span>
        <span>
          <i class="actual" /> factweave <b>{whole(shown.cost.actual.price)}</b>
        </span>
        <span>
          <i class="on-top" /> memory on top <b>{whole(shown.cost.onTop.price)}</b>
        </span>
      </p>
      <p class="method quiet">
        Estimated tokens, priced ×{PRICES.cached} cached and ×{PRICES.fresh} new, with no minimum cache size.{' '}
        {saving < 0
          ? 'factweave starts higher, as it adds a guide for the model. It gains as the chat grows and facts change.'
          : 'With memory on top, a changed fact makes all that follows it new.'}
      </p>
    </figure>
  )
}

export function TurnsPanel({ log }: { log: readonly Logged[] }) {
  const [choice, setChoice] = useState<{ number: number; among: number }>()
  const latest = log[log.length - 1]
  const shown = (choice?.among === latest?.number && log.find(({ number }) => number === choice?.number)) || latest
  return (
    <section class="panel" aria-label="Prompt" tabIndex={-1}>
      {shown && latest ? (
        <>
          <Chart log={log} shown={shown} choose={(number) => setChoice({ number, among: latest.number })} />
          <Request key={shown.number} {...shown} />
        </>
      ) : (
        <div class="empty">
          <h3>No request yet</h3>
          <p>Send a message. You will see what the model is sent, how much of it is cached, and what that costs.</p>
        </div>
      )}
    </section>
  )
}
