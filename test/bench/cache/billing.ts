/** Anthropic's rules and prices for the 5-minute cache, in units of one plain input token. */
export const RULES = { write: 1.25, read: 0.1, minimumTokens: 1024, lookBack: 20, breakpoints: 4, ttlMs: 5 * 60_000 }

export interface Block {
  readonly text: string
  readonly breakpoint?: boolean
}

/** A prefix of blocks. Prefixes form a trie, so that equal ones are one object. */
interface Prefix {
  readonly tokens: number
  next?: Map<string, Prefix>
  /** When each meter last wrote or read it. */
  usedAt?: number[]
}

/** Bills one stream of requests, under several lifetimes of the cache at once. */
export class Meter {
  readonly costs: number[]
  /** What the same requests cost with no cache. */
  plain = 0
  lastUsage = { read: 0, written: 0, plain: 0 }
  private readonly root: Prefix = { tokens: 0 }
  private readonly count: (text: string) => number
  private readonly lifetimes: number[]
  private readonly rules: typeof RULES

  constructor(count: (text: string) => number, lifetimes = [Number.POSITIVE_INFINITY], rules = RULES) {
    this.count = count
    this.lifetimes = lifetimes
    this.rules = rules
    this.costs = lifetimes.map(() => 0)
  }

  bill(blocks: readonly Block[], now = 0): void {
    const { rules } = this
    const prefixes: Prefix[] = []
    const marks: number[] = []
    let prefix = this.root
    for (const { text, breakpoint } of blocks) {
      prefix.next ??= new Map()
      let next = prefix.next.get(text)
      if (!next) {
        next = { tokens: prefix.tokens + this.count(text) }
        prefix.next.set(text, next)
      }
      prefix = next
      if (breakpoint) marks.push(prefixes.length)
      prefixes.push(prefix)
    }
    if (marks.length > rules.breakpoints) throw new Error(`A request has ${marks.length} breakpoints.`)
    this.plain += prefix.tokens
    const cacheable = marks.filter((mark) => prefixes[mark].tokens >= rules.minimumTokens)
    this.lifetimes.forEach((lifetime, meter) => {
      const isLive = ({ usedAt }: Prefix) => usedAt?.[meter] !== undefined && now - usedAt[meter] <= lifetime
      const inReach = cacheable.flatMap((mark) => prefixes.slice(Math.max(0, mark - rules.lookBack + 1), mark + 1))
      const [hit] = inReach.filter(isLive).sort((a, b) => b.tokens - a.tokens)
      const read = hit?.tokens ?? 0
      const cached = prefixes[cacheable.at(-1)]?.tokens ?? 0
      for (const used of [...cacheable.map((mark) => prefixes[mark]), ...(hit ? [hit] : [])]) {
        used.usedAt ??= []
        used.usedAt[meter] = now
      }
      this.lastUsage = { read, written: cached - read, plain: prefix.tokens - cached }
      this.costs[meter] += read * rules.read + (cached - read) * rules.write + (prefix.tokens - cached)
    })
  }
}
