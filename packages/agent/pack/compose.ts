import { canonicalJson, fail, isObject, type Pin, pendingNotes, pushTo, type StoredRecord } from '../../core/index.js'
import {
  type CountTokens,
  catalogOf,
  EVERY_KEY,
  factOf,
  inertJson,
  type KeyFilter,
  MOST_MISSES,
} from '../../prompt/index.js'
import { type Hit, remarkItem } from '../search/index.js'
import { excerptOf, type Line, lineOfNote, Page, type Piece } from './page.js'

interface Wanted {
  /** Shown whatever the ranking, or else it is an error. */
  readonly demanded: readonly StoredRecord[]
  /** Shown first, if there is room. */
  readonly preferred: readonly StoredRecord[]
  readonly hits: readonly Hit[]
  /** Which of the other facts may fill the rest. */
  readonly admits: KeyFilter
}

/** Kinds of key whose parts make sense alone. */
const DIVISIBLE = ['set', 'list', 'text']
/** A set, list or document that one hit is part of is shown whole if it takes no more of the budget than this. */
const WHOLE_SHARE = 1 / 4

/** Takes from each in turn while the first lasts, and leaves the rest of the second to be read on. */
function* alternate<T>(first: Iterable<T>, second: Iterator<T>): Generator<T> {
  for (const item of first) {
    yield item
    const next = second.next()
    if (!next.done) yield next.value
  }
}

/** The parts of a key that these claims wrote, and that still stand. */
function excerptsOf(view: Pin, key: string, claims: readonly StoredRecord[]): Line[] {
  const state = view.state(key)
  const isText = state?.declaration.kind === 'text'
  const partOf = ({ value = null }: StoredRecord) => (isText && isObject(value) ? (value.text ?? null) : value)
  // A text's deletions and its ending are claims too, and have nothing to show.
  const parts = claims.map(partOf).filter((part) => !isText || typeof part === 'string')
  const written = new Set(parts.map((part) => canonicalJson(part)))
  // The members of a set that was a fact have the id of that fact's claim.
  const ids = new Set(claims.flatMap(({ id, op }) => (op === 'set' ? id : [])))
  return (state?.standing ?? [])
    .filter((claim) => ids.has(claim.id) || written.has(canonicalJson(partOf(claim))))
    .map((claim) => excerptOf(key, partOf(claim), claim.source))
}

function piecesOf(view: Pin, records: readonly StoredRecord[], notes: Map<string, Line>, whole: boolean): Piece[] {
  const claims = new Map<string, StoredRecord[]>()
  const lines: Line[] = []
  for (const record of records) {
    const { type, topic, key } = record
    if (type === 'claim' && topic === view.replica.scope) pushTo(claims, key, record)
    const said = view.replica.scope ? undefined : remarkItem(record)?.found
    if (said?.kind === 'note') lines.push(notes.get(said.key) ?? lineOfNote(said, -1))
    else if (said) lines.push({ block: 'excerpts', text: `${said.role} said: ${inertJson(said.text)}`, order: 1 })
  }
  const facts = [...claims].flatMap(([key, written]): Piece[] => {
    const fact = factOf(view, key)
    if (!fact) return []
    return whole || !DIVISIBLE.includes(fact.kind) ? [fact] : excerptsOf(view, key, written)
  })
  return [...facts, ...lines]
}

/** Spends the budget on what is demanded, then on keys with a priority, hits, raw notes and the other facts. */
export function compose(view: Pin, wanted: Wanted, budget: number, count: CountTokens) {
  const pending = view.replica.scope ? [] : pendingNotes(view)
  const notes = new Map(pending.map((note, order) => [note.id, lineOfNote(note, order)]))

  const start = (whole: boolean) => {
    const page = new Page(view, budget, count)
    for (const piece of piecesOf(view, wanted.demanded, notes, whole)) page.add(piece, true)
    return { page, needed: page.finish(page.size).tokens }
  }
  const withWholeKeys = start(true)
  const { page, needed } = withWholeKeys.needed <= budget ? withWholeKeys : start(false)
  if (needed > budget) {
    const least = Math.min(needed, withWholeKeys.needed)
    fail('over_budget', `The writes named in after need ${least} tokens, and tokenBudget is ${budget}. Raise it.`)
  }
  const demanded = page.size

  const offer = (pieces: Iterable<Piece>) => {
    let misses = 0
    for (const piece of pieces) if (!page.add(piece) && ++misses > MOST_MISSES) return
  }
  const catalog = catalogOf(view)
  const found = wanted.hits.flatMap(({ kind, key, value, source }): Piece | Piece[] => {
    if (kind === 'note') return notes.get(key) ?? []
    const fact = catalog.get(key)
    if (!fact || !DIVISIBLE.includes(fact.kind)) return fact ?? []
    return fact.fits(budget * WHOLE_SHARE, count) ? fact : excerptOf(key, value, source)
  })
  const ranked = wanted.admits === EVERY_KEY ? catalog.ranked : catalog.ranked.filter(({ key }) => wanted.admits(key))
  const ordinary = ranked.findIndex(({ priority }) => priority <= 0)
  // Both are read on from where they were left, so that neither many notes nor many facts crowd out the other.
  const newestNotes = [...notes.values()].reverse().values()
  const facts = ranked.values()

  offer(piecesOf(view, wanted.preferred, notes, true))
  offer(ordinary < 0 ? [] : ranked.slice(0, ordinary))
  offer(alternate<Piece>(found, newestNotes))
  offer(alternate<Piece>(newestNotes, facts))
  offer(facts)
  return { ...page.finish(demanded), showsWhole: (key: string) => page.showsWhole(key) }
}
