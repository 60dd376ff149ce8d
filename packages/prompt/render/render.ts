import { checkObject, checkSpelling, type Pin, pinOf } from '../../core/index.js'
import { catalogOf } from './catalog.js'
import { hasContent } from './conflict.js'
import { byPace, type Fact, factOf, UNCONFIRMED } from './fact.js'
import { type CountTokens, checkBudget, counterOf } from './tokens.js'

export interface RenderOptions {
  /** The most tokens that the text may take. Default: no limit. */
  tokenBudget?: number | undefined
  /** Default: `estimateTokens`. */
  countTokens?: CountTokens | undefined
}

export interface Rendered {
  /** Empty when no fact is shown. */
  readonly text: string
  readonly tokens: number
  /** The keys shown, in the order of the text. */
  readonly included: readonly string[]
  /** The keys that the budget left out, sorted. */
  readonly omitted: readonly string[]
}

const OPEN = '<memory>'
const CLOSE = '</memory>'
/** The search for smaller facts to fill a budget's last gap ends here, so that it never walks a whole large space. */
export const MOST_MISSES = 64

/** The tokens of a block with no facts in it, heading included. */
export const frameTokens = (count: CountTokens, open = OPEN): number => count(`${open}\n${UNCONFIRMED}\n${CLOSE}`)

/** Takes whole facts in the order given, passing over those that do not fit. */
export function fill(candidates: Iterable<Fact>, room: number, count: CountTokens): Fact[] {
  if (room === Number.POSITIVE_INFINITY) return [...candidates]
  const chosen: Fact[] = []
  let left = room
  let misses = 0
  for (const fact of candidates) {
    if (fact.fits(left, count)) {
      left -= fact.tokens(count)
      chosen.push(fact)
    } else if (++misses > MOST_MISSES) break
  }
  return chosen
}

function print(facts: readonly Fact[]): { text: string; included: string[] } {
  const sorted = [...facts].sort(byPace)
  const sure = sorted.filter((fact) => fact.lines[0])
  const guessed = sorted.filter((fact) => fact.lines[1])
  const lines = [
    sure.map((fact) => fact.lines[0]),
    guessed.length ? [UNCONFIRMED] : [],
    guessed.map((fact) => fact.lines[1]),
  ]
  return {
    text: facts.length ? `${OPEN}\n${lines.flat().join('\n')}\n${CLOSE}` : '',
    included: [...new Set(sure.concat(guessed).map((fact) => fact.key))],
  }
}

export function keysLeftOut(view: Pin, isShown: (key: string) => boolean): string[] {
  return [...view.keys()].filter((key) => !isShown(key) && hasContent(view.state(key))).sort()
}

/** Drops from the end while the whole is over budget, as a tokenizer need not count a text as the sum of its lines. */
function finish(view: Pin, facts: Fact[], budget: number, count: CountTokens): Rendered {
  for (;;) {
    const { text, included } = print(facts)
    const tokens = text ? count(text) : 0
    if (tokens <= budget) {
      let omitted: string[] | undefined
      return {
        text,
        tokens,
        included,
        get omitted() {
          const shown = new Set(included)
          omitted ??= keysLeftOut(view, (key) => shown.has(key))
          return omitted
        },
      }
    }
    for (let over = tokens - budget; over > 0 && facts.length; ) over -= Math.max(1, facts.pop()?.tokens(count) ?? 0)
  }
}

/** The view's facts as text for a prompt. The same records give the same bytes on every device. */
export function render(view: { readonly version: string }, options: RenderOptions = {}): Rendered {
  const pin = pinOf(view)
  const budget = checkBudget(checkObject(options, "render's options, such as { tokenBudget },").tokenBudget)
  checkSpelling(options, ['tokenBudget', 'countTokens'])
  const count = counterOf(options.countTokens)
  return finish(pin, fill(catalogOf(pin).ranked, budget - count(`${OPEN}\n${CLOSE}`), count), budget, count)
}

/** The text that `render` would give for these keys alone, with no budget. */
export function renderKeys(view: Pin, keys: Iterable<string>): string {
  return print([...new Set(keys)].flatMap((key) => factOf(view, key) ?? [])).text
}
