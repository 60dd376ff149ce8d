import { compareText, type Declaration, type Json, type Note, type Pin } from '../../core/index.js'
import { type Content, contentOf } from './content.js'
import { inertJson, inertKey, inertLines } from './escape.js'
import { type CountTokens, countOnce } from './tokens.js'

export const UNCONFIRMED = '# Unconfirmed'

const DECLARED_PACE = { rarely: 0, sometimes: 2, often: 4 }

function paceOf({ changes, kind }: Declaration): number {
  if (changes) return DECLARED_PACE[changes]
  if (kind === 'fact') return 1
  return kind === 'counter' || kind === 'max' || kind === 'min' ? 4 : 3
}

/** One key as a prompt shows it. */
export class Fact {
  readonly key: string
  readonly kind: string
  readonly priority: number
  readonly pace: number
  readonly content: Content
  private readonly declaration: Declaration
  private printed: readonly [string, string] | undefined = undefined

  constructor(key: string, declaration: Declaration, content: Content) {
    this.key = key
    this.kind = declaration.kind
    this.priority = declaration.priority ?? 0
    this.pace = paceOf(declaration)
    this.content = content
    this.declaration = declaration
  }

  /** Under one of the key's earlier names. */
  named(name: string): Fact {
    return name === this.key ? this : new Fact(name, this.declaration, this.content)
  }

  /** The confirmed line and the unconfirmed one. Either may be empty. */
  get lines(): readonly [string, string] {
    this.printed ??= this.print()
    return this.printed
  }

  /** With a line break for each line. */
  tokens(count: CountTokens): number {
    return countOnce(this, count, () => this.lines.map((line) => line && `${line}\n`).join(''))
  }

  /** Prefer it to `tokens`, which reads all of a large set. */
  fits(room: number, count: CountTokens): boolean {
    return !this.content.isFarOver?.(room, count) && this.tokens(count) <= room
  }

  private print(): readonly [string, string] {
    const { confirmed, guessed, dispute, isGuess } = this.content
    if (!dispute) return [this.lineOf(confirmed), this.lineOf(guessed)]
    const line = `${inertKey(this.key)}: ${dispute}`
    return isGuess ? ['', line] : [line, '']
  }

  private lineOf(value: Json | undefined): string {
    if (value === undefined) return ''
    const isProse = this.kind === 'text' && typeof value === 'string' && value.includes('\n')
    return `${inertKey(this.key)}:${isProse ? `\n${inertLines(value)}` : ` ${inertJson(value)}`}`
  }
}

/** Undefined for a key with no value and no conflict. */
export function factOf(view: Pin, key: string): Fact | undefined {
  const state = view.state(key)
  const content = state && contentOf(view, key, state)
  return content && new Fact(key, state.declaration, content)
}

export const noteLine = (note: Pick<Note, 'text'>): string => `- ${inertJson(note.text)}`

/** The order on the page: what rarely changes comes first. */
export const byPace = (a: Fact, b: Fact): number => a.pace - b.pace || compareText(a.key, b.key)

/** The order in which facts claim a budget. No clock plays a part, so saying a thing again moves nothing. */
export const byImportance = (a: Fact, b: Fact): number =>
  b.priority - a.priority || Number(a.content.isGuess) - Number(b.content.isGuess) || byPace(a, b)
