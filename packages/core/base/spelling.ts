import { fail, quote } from './errors.js'

/** Of shorter names, too many real words are one slip apart. */
const SHORTEST = 5

/** Case, separators and a unit make no difference: `timeout` and `timeout_ms` both stand for `timeoutMs`. */
const fold = (name: string) => name.toLowerCase().replace(/[_-]|ms$/g, '')

/** One letter is added, missing or wrong, or two are swapped. */
function isOneSlipApart(a: string, b: string): boolean {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  const sameAfter = (inA: number, inB: number) => a.slice(at + inA) === b.slice(at + inB)
  const isSwapped = a[at] === b[at + 1] && a[at + 1] === b[at] && sameAfter(2, 2)
  return isSwapped || sameAfter(1, 1) || sameAfter(1, 0) || sameAfter(0, 1)
}

/**
 * Refuses a misspelt option, which would silently leave a default in force: a guess would pass as a statement, or a
 * read would not wait. Any other field passes, so that an app can spread its own objects into options.
 */
export function checkSpelling<Options>(options: Options, known: readonly (keyof Options & string)[]): void {
  for (const name in options) {
    if (known.includes(name) || options[name] === undefined) continue
    const given = fold(name)
    const isLike = (other: string) => other === given || (other.length >= SHORTEST && isOneSlipApart(given, other))
    const meant = known.find((other) => options[other] === undefined && isLike(fold(other)))
    if (meant) fail('invalid_argument', `There is no option ${quote(name)}. Did you mean ${quote(meant)}?`)
  }
}
