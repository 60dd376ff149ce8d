import { InvalidArgumentError } from 'commander'
import type { ExpiryPolicy } from '../server/feed/expiry.js'
import { duration } from './flags.js'

/** Parses `threads=90d,claims=365d`, and adds it to what was given before. */
export function expiryPolicy(text: string, earlier: ExpiryPolicy = {}): ExpiryPolicy {
  const given = text.split(',').map((pair) => {
    const [, name, age = ''] = /^(claims|notes|journals|threads)=(.*)$/.exec(pair.trim()) ?? []
    if (!name) throw new InvalidArgumentError('Give claims, notes, journals or threads, and an age: threads=90d.')
    // Retention is often given in months, and to take those for minutes would prune nearly everything.
    if (/\dm$/.test(age))
      throw new InvalidArgumentError('"m" could be months or minutes. Give days, as in 180d, or else hours or seconds.')
    return [`${name}AfterMs`, duration(age)]
  })
  return { ...earlier, ...Object.fromEntries(given) }
}
