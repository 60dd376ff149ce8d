import type { Json, Note, Pin, Source } from '../../core/index.js'
import { type CountTokens, Fact, inertJson, inertKey, noteLine, renderKeys } from '../../prompt/index.js'

/** A note, a message, or a part of a key that is too large to show whole. */
export interface Line {
  readonly block: 'notes' | 'excerpts'
  readonly text: string
  /** Its place in its block. */
  readonly order: number
  /** The key that it is part of. */
  readonly key?: string
}

export type Piece = Fact | Line

export const lineOfNote = (note: Pick<Note, 'text' | 'source'>, order: number): Line => ({
  block: 'notes',
  text: noteLine(note),
  order,
})

export function excerptOf(key: string, part: Json, source: Source): Line {
  const text = `${inertKey(key)} includes${source === 'inferred' ? ' (unconfirmed)' : ''}: ${inertJson(part)}`
  return { block: 'excerpts', text, order: 0, key }
}

const identityOf = (piece: Piece) => (piece instanceof Fact ? `fact ${piece.key}` : `line ${piece.order} ${piece.text}`)

/** The pieces chosen for a pack, in the order in which they claimed its budget. */
export class Page {
  private readonly pieces = new Map<string, Piece>()
  private readonly blocks = new Set<string>()
  private readonly view: Pin
  private readonly count: CountTokens
  private readonly budget: number
  private spent = 0

  constructor(view: Pin, budget: number, count: CountTokens) {
    this.view = view
    this.budget = budget
    this.count = count
  }

  get size(): number {
    return this.pieces.size
  }

  showsWhole(key: string): boolean {
    return this.pieces.has(`fact ${key}`)
  }

  /** False if the piece does not fit. One that is `forced` is taken all the same. */
  add(piece: Piece, forced = false): boolean {
    const identity = identityOf(piece)
    if (this.pieces.has(identity) || (piece.key !== undefined && this.showsWhole(piece.key))) return true
    if (this.budget !== Number.POSITIVE_INFINITY) {
      if (!forced && piece instanceof Fact && !piece.fits(this.budget - this.spent, this.count)) return false
      const block = piece instanceof Fact ? 'memory' : piece.block
      const cost = this.tokensOf(piece) + (this.blocks.has(block) ? 0 : this.frameOf(block))
      if (this.spent + cost > this.budget && !forced) return false
      this.spent += cost
      this.blocks.add(block)
    }
    this.pieces.set(identity, piece)
    return true
  }

  /** Drops pieces from the end, but not the first `kept`, until the text fits: its count need not be the sum of theirs. */
  finish(kept: number): { text: string; tokens: number } {
    const pieces = [...this.pieces.values()]
    for (;;) {
      const text = this.print(pieces)
      const tokens = text ? this.count(text) : 0
      if (tokens <= this.budget || pieces.length <= kept) return { text, tokens }
      for (let over = tokens - this.budget; over > 0 && pieces.length > kept; ) {
        const dropped = pieces.pop() as Piece
        this.pieces.delete(identityOf(dropped))
        over -= Math.max(1, this.tokensOf(dropped))
      }
    }
  }

  private tokensOf(piece: Piece): number {
    return piece instanceof Fact ? piece.tokens(this.count) : this.count(`${piece.text}\n`)
  }

  private frameOf(block: string): number {
    return this.count(`<${block}>\n</${block}>`)
  }

  private print(pieces: readonly Piece[]): string {
    const keys = pieces.flatMap((piece) => (piece instanceof Fact ? piece.key : []))
    const blocks = (['excerpts', 'notes'] as const).map((block) => {
      const lines = pieces
        .filter((piece): piece is Line => !(piece instanceof Fact) && piece.block === block)
        .filter(({ key }) => key === undefined || !this.showsWhole(key))
        .sort((a, b) => a.order - b.order)
      return lines.length ? `<${block}>\n${lines.map(({ text }) => text).join('\n')}\n</${block}>` : ''
    })
    return [renderKeys(this.view, keys), ...blocks].filter(Boolean).join('\n')
  }
}
