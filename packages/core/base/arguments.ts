import { fail, quote } from './errors.js'
import { isObject } from './json.js'

/** A bare value in the place of options would otherwise be ignored, and with it a budget or the instructions. */
export function checkObject<T>(given: T, what: string): T {
  return isObject(given) ? given : fail('invalid_argument', `${what} must be an object, not ${quote(String(given))}.`)
}

/** For calls that destroy data, where a misplaced `dryRun` or `member` must not pass unnoticed. */
export function checkFields<T>(given: T, allowed: readonly string[], what: string): T {
  for (const [name, value] of Object.entries(checkObject(given, what) as object)) {
    if (name === 'member' && value === undefined)
      fail('invalid_argument', 'member is undefined. To erase the whole key, leave it out.')
    if (value !== undefined && !allowed.includes(name))
      fail('invalid_argument', `${what} cannot hold ${quote(name)}, only ${allowed.join(', ')}.`)
  }
  return given
}
