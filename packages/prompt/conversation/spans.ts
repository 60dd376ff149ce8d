import { memoize } from '../../core/index.js'
import { Digest, type DigestState } from '../messages/digest.js'
import type { Said } from './path.js'

/** Finds and digests runs of messages by their keys. It remembers how far it has read, as a path only grows. */
class Spans {
  private readonly said: readonly Said[]
  private readonly searched = new Map<string, number>()
  private readonly digests = new Map<string, DigestState>()
  /** For each start, the digest that was last taken from there. A later summary mostly goes on from an earlier one. */
  private readonly running = new Map<number, { readonly digest: Digest; readonly to: number }>()

  constructor(said: readonly Said[]) {
    this.said = said
  }

  /** Where the message with this key is, or else the number of messages. */
  placeOf(key: string): number {
    let at = this.searched.get(key) ?? 0
    while (at < this.said.length && this.said[at]?.key !== key) at++
    this.searched.set(key, at)
    return at
  }

  /** Of the keys from `from` up to `to`, with spaces between. Both must lie within the messages. */
  stateOf(from: number, to: number): DigestState {
    const name = `${from} ${to}`
    const known = this.digests.get(name)
    if (known) return known
    const last = this.running.get(from)
    const { digest, to: start } = last && last.to <= to ? last : { digest: new Digest(), to: from }
    for (let at = start; at < to; at++) digest.add(at > from ? ' ' : '').add((this.said[at] as Said).key)
    this.running.set(from, { digest, to })
    this.digests.set(name, digest.state)
    return digest.state
  }
}

export const spansOf = /* @__PURE__ */ memoize((said: readonly Said[]) => new Spans(said))
