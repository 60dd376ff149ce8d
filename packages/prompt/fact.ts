import { compareText, type Declaration, type Json, type Note, type Snapshot } from '../core/index.js'
import { inertJson, inertKey, inertLines } from './escape.js'
import { type CountTokens, countOnce } from './tokens.js'

export const UNCONFIRMED = '# Unconfirmed'

const DECLARED_PACE = { rarely: 0, sometimes: 2, often: 4 }

function paceOf({ changes, kind }: Declaration): number {
  if (changes) return DECLARED_PACE[changes]
  if (kind === 'fact') return 1
  return kind === 'counter' || kind === 'max' || kind === 'min' ? 4 : 3
}

/** One key as a prompt shows it. Only a set can have both parts: its guessed members stand apart. */
export class Fact {
  readonly key: string
  readonly kind: string
  readonly priority: number
  readonly pace: number
  readonly confirmed: Json | undefined
  readonly guessed: Json | undefined
  private printed: readonly [string, string] | undefined = undefined

  constructor(key: string, declaration: Declaration, confirmed: Json | undefined, guessed: Json | undefined) {
    this.key = key
    this.kind = declaration.kind
    this.priority = declaration.priority ?? 0
    this.pace = paceOf(declaration)
    this.confirmed = confirmed
    this.guessed = guessed
  }

  /** The confirmed line and the unconfirmed one. Either may be empty. */
  get lines(): readonly [string, string] {
    this.printed ??= [this.lineOf(this.confirmed), this.lineOf(this.guessed)]
    return this.printed
  }

  /** With a line break for each line. */
  tokens(count: CountTokens): number {
    return countOnce(this, count, () => this.lines.map((line) => line && `${line}\n`).join(''))
  }

  private lineOf(value: Json | undefined): string {
    if (value === undefined) return ''
    const isProse = this.kind === 'text' && typeof value === 'string' && value.includes('\n')
    return `${inertKey(this.key)}:${isProse ? `\n${inertLines(value)}` : ` ${inertJson(value)}`}`
  }
}

/** Undefined for a key with no value. */
export function factOf(view: Snapshot, key: string): Fact | undefined {
  const state = view.state(key)
  const value = state?.value
  if (!state || value === undefined) return undefined
  const { declaration, standing } = state
  const guesses = standing.filter((claim) => claim.source === 'inferred')
  if (!guesses.length) return new Fact(key, declaration, value, undefined)
  if (declaration.kind !== 'set' || guesses.length === standing.length)
    return new Fact(key, declaration, undefined, value)
  const sure = standing.filter((claim) => claim.source !== 'inferred')
  return new Fact(key, declaration, declaration.rule.value(sure), declaration.rule.value(guesses))
}

export const noteLine = (note: Pick<Note, 'text'>): string => `- ${inertJson(note.text)}`

/** The order on the page: what rarely changes comes first. */
export const byPace = (a: Fact, b: Fact): number => a.pace - b.pace || compareText(a.key, b.key)

/** The order in which facts claim a budget. No clock plays a part, so saying a thing again moves nothing. */
export const byImportance = (a: Fact, b: Fact): number =>
  b.priority - a.priority || Number(a.confirmed === undefined) - Number(b.confirmed === undefined) || byPace(a, b)
