import { type Cursor, countBefore, isPresent, levelView, type Pin, type Replica } from '../../core/index.js'
import { byImportance, type Fact, factOf } from './fact.js'

/** The facts of a view in order of importance. It moves on to a later view at the cost of what arrived between. */
export class Catalog {
  readonly ranked: Fact[] = []
  private readonly facts = new Map<string, Fact>()
  /** Keys with validity windows, and the times between which none of those opens or closes. */
  private readonly timed = new Set<string>()
  private from = Number.NEGATIVE_INFINITY
  private to = Number.POSITIVE_INFINITY
  private readonly cursor: Cursor

  constructor(view: Pin) {
    this.cursor = view.ledger.cursor()
    for (const key of view.keys()) {
      const fact = this.read(view, key)
      if (fact) this.ranked.push(fact)
    }
    this.ranked.sort(byImportance)
  }

  get(key: string): Fact | undefined {
    return this.facts.get(key)
  }

  /** The keys whose value may be another at that time, with no write. */
  keysVaryingAt(time: number): string[] {
    return this.from <= time && time < this.to ? [] : [...this.timed]
  }

  /** False if starting over is needed, or cheaper. */
  advance(view: Pin): boolean {
    const arrived = this.cursor.advance(64 + this.facts.size)
    if (!arrived) return false
    const keys = new Set(this.keysVaryingAt(view.asOf))
    if (keys.size) {
      this.from = Number.NEGATIVE_INFINITY
      this.to = Number.POSITIVE_INFINITY
    }
    for (const key of view.replica.keysOf(arrived)) keys.add(key)
    for (const key of keys) this.replace(this.facts.get(key), this.read(view, key))
    return true
  }

  private read(view: Pin, key: string): Fact | undefined {
    const span = view.state(key)?.span
    if (span) {
      this.timed.add(key)
      this.from = Math.max(this.from, span.from)
      this.to = Math.min(this.to, span.to)
    }
    const fact = factOf(view, key)
    if (fact) this.facts.set(key, fact)
    else this.facts.delete(key)
    return fact
  }

  private replace(old: Fact | undefined, fact: Fact | undefined): void {
    if (old && fact && !byImportance(old, fact)) this.ranked[this.placeOf(old)] = fact
    else {
      if (old) this.ranked.splice(this.placeOf(old), 1)
      if (fact) this.ranked.splice(this.placeOf(fact), 0, fact)
    }
  }

  private placeOf(fact: Fact): number {
    return countBefore(this.ranked, (other) => byImportance(other, fact) < 0)
  }
}

const catalogs = new WeakMap<Replica['stateCache'], Catalog>()

/** Use it at once, with no await between: the catalog of a current view is shared, and moves on. */
export function catalogOf(given: Pin): Catalog {
  if (!isPresent(given)) return new Catalog(given)
  const view = levelView(given)
  const { replica } = view
  const known = catalogs.get(replica.stateCache)
  if (known?.advance(view)) return known
  const catalog = new Catalog(view)
  catalogs.set(replica.stateCache, catalog)
  return catalog
}
