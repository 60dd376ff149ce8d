import { fitsClaim, type Json, Pin, readsOp, type Vector } from '../../core/index.js'
import { digest } from '../messages/digest.js'
import { type Catalog, catalogOf } from '../render/catalog.js'
import { inertJson, inertKey } from '../render/escape.js'
import { type Fact, factOf } from '../render/fact.js'
import { factLines } from './blocks.js'
import type { Journal, Shown } from './journal.js'
import { type Layer, tagsOf } from './layers.js'
import type { Line } from './pieces.js'
import { renamedTo } from './renamed.js'
import { lastSeen } from './seen.js'

/** A layer, pinned for one turn. */
export interface PinnedLayer {
  readonly layer: Layer
  readonly view: Pin
  readonly admits: (key: string) => boolean
  /** Keys that must be shown, whatever the budget. */
  readonly demanded: ReadonlySet<string>
}

export interface Change {
  readonly key: string
  /** Undefined for a removal. */
  readonly fact: Fact | undefined
  readonly lines: readonly Line[]
  /** Whether the model has an earlier value. */
  readonly isCorrection: boolean
}

/** A small model often goes on giving a removed value. Stronger words than these make it doubt the other facts too. */
const WITHDRAWN = '(removed, now unknown)'

/** A collection shorter than this is repeated whole, which is easier to read. */
const SHORTEST_FOR_DIFFERENCE = 200

const sumOf = (fact: Fact) => digest(fact.lines.join('\n'))

export function isShownAs(lines: readonly Line[] | undefined, fact: Fact | undefined): boolean {
  const first = lines?.[0]
  if (!first || !fact) return !first && !fact
  if (first.sum) return first.sum === sumOf(fact)
  const [sure, guess] = fact.lines
  if (sure && guess) return first.text === sure && lines[1]?.text === guess
  return lines.length === 1 && first.text === (sure || guess) && (first.role === 'guess') === !sure
}

/** A value that this app's type rejects is hidden here, but has not been removed. */
function isHidden(view: Pin, key: string): boolean {
  const state = view.state(key)
  if (!state) return !view.schema.declarationOf(key)
  const { declaration } = state
  const heads = [state.heads, ...(state.members?.values() ?? [])].flat()
  return (
    heads.some((claim) => claim.op !== 'remove' && !fitsClaim(declaration, claim)) ||
    state.claims.some((claim) => !readsOp(declaration.rule, claim.op))
  )
}

function keysWrittenSince({ replica, vector }: Pin, before: Vector): Set<string> {
  return replica.keysOf(replica.ledger.between(before, vector).flatMap((range) => replica.ledger.within(range)))
}

/** The members that came and went, if that is much shorter than the whole. */
function difference(layer: Layer, old: Fact, fact: Fact): Line[] | undefined {
  const part = fact.content.isGuess ? 'guessed' : 'confirmed'
  const other = part === 'guessed' ? 'confirmed' : 'guessed'
  const whole = fact.lines.join('').length
  if (old.content[other] !== undefined || fact.content[other] !== undefined || whole < SHORTEST_FOR_DIFFERENCE)
    return undefined
  const [before = [], after = []] = [old, fact].map((one) => (one.content[part] as readonly Json[]).map(inertJson))
  const lacking = (members: string[], others: Set<string>) => members.filter((member) => !others.has(member))
  if (fact.kind === 'list' && before.some((entry, index) => entry !== after[index])) return undefined
  const added = fact.kind === 'list' ? after.slice(before.length) : lacking(after, new Set(before))
  const edits = { '+=': added, '-=': lacking(before, new Set(after)) }
  const text = Object.entries(edits)
    .flatMap(([sign, members]) => (members.length ? `${inertKey(fact.key)} ${sign} [${members.join(',')}]` : []))
    .join('\n')
  const role = part === 'guessed' ? 'guess' : undefined
  return text && text.length * 2 < whole ? [{ text, role, sum: sumOf(fact), ...tagsOf(layer, fact.key) }] : undefined
}

/** The names by which the model knows a key. Another version of the app may have shown it under an earlier one. */
export const namesShown = ({ replica, prefix }: Layer, shown: Shown, key: string): string[] =>
  replica.namesOf(key).filter((name) => shown.has(prefix + name))

function candidatesOf(
  pinned: PinnedLayer,
  catalog: Catalog,
  journal: Journal,
  shown: Shown,
  previous: Pin,
  isHeld: boolean,
) {
  const { layer, view, admits, demanded } = pinned
  const written = [...keysWrittenSince(view, previous.vector), ...catalog.keysVaryingAt(previous.asOf)]
  const keys = new Set(demanded)
  for (const key of written) {
    // A fact that the budget left out is news only if its value is.
    const isNews = () => admits(key) && catalog.get(key)?.lines.join() !== factOf(previous, key)?.lines.join()
    if (namesShown(layer, shown, key).length || isNews()) keys.add(key)
  }
  // A device that lacks records which the last turn had must not take back what they said.
  if (!isHeld) return keys
  for (const [id, lines] of shown) {
    const name = id.startsWith(layer.prefix) && id.slice(layer.prefix.length)
    const key = name && layer.replica.nameOf(name)
    if (key && (key !== name || !isShownAs(lines, catalog.get(key)))) keys.add(key)
  }
  if (!journal.base.partial)
    for (const { key } of catalog.ranked) if (!shown.has(layer.prefix + key) && admits(key)) keys.add(key)
  return keys
}

/** What the model must be told to bring it from the journal's last turn to this view. */
export function changesOf(pinned: PinnedLayer, journal: Journal, shown: Shown): Change[] {
  const { layer, view } = pinned
  const catalog = catalogOf(view)
  const { vector, isHeld } = lastSeen(journal.seen, layer.space, view.ledger)
  const previous = new Pin(layer.replica, {
    vector,
    asOf: journal.last.entry.asOf,
    knownAt: undefined,
    tombstones: 0,
  })
  const withdrawal = (key: string, why: string): Change => {
    const lines = [{ text: `${inertKey(key)}: ${why}`, role: 'gone' as const, ...tagsOf(layer, key) }]
    return { key, fact: undefined, lines, isCorrection: true }
  }
  function changeTo(key: string, name: string): Change | [] {
    const told = shown.get(layer.prefix + name)
    const fact = catalog.get(key)?.named(name)
    if (isShownAs(told, fact) || (!fact && isHidden(view, key))) return []
    if (!fact) return withdrawal(name, WITHDRAWN)
    const old = told && (fact.kind === 'set' || fact.kind === 'list') ? factOf(previous, key)?.named(name) : undefined
    const edits = old && isShownAs(told, old) ? difference(layer, old, fact) : undefined
    return { key: name, fact, lines: edits ?? factLines(layer, fact), isCorrection: !!told }
  }
  return [...candidatesOf(pinned, catalog, journal, shown, previous, isHeld)].sort().flatMap((key) => {
    const names = namesShown(layer, shown, key)
    // A thread keeps the name that it has, so a rename costs it nothing. That name would misstate a converted value.
    const kept = names.filter((name) => renamedTo(layer.replica, name))
    const ended = names.filter((name) => !kept.includes(name))
    const isTold = !ended.length || pinned.admits(key)
    const why = isTold && catalog.get(key) ? `(now ${inertKey(key)})` : WITHDRAWN
    const current = kept.length || !isTold ? kept : [key]
    return [...ended.map((name) => withdrawal(name, why)), ...current.flatMap((name) => changeTo(key, name))]
  })
}
