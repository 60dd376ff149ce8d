import { getOrAdd, quote } from '../../../core/index.js'
import { timeOf } from '../dates.js'
import { plural } from '../plan.js'
import { UnreadableChat } from './chat.js'

const HEADINGS = {
  conversation: (count: number) => `Left out: ${plural(count, 'conversation')}`,
  message: (count: number) => `Left out: ${plural(count, 'message')}`,
  content: (count: number) => `Left out: ${plural(count, 'piece')} of content`,
  attachment: (count: number) => `Left out: ${plural(count, 'attachment')}`,
  field: (count: number) => `Left out: ${plural(count, 'field')}`,
  file: (count: number) => `Left out: ${plural(count, 'other file')} of the export`,
  time: (count: number) => `Taken from the message before: ${plural(count, 'time')} that cannot be read`,
  cut: (count: number) => `Cut into several: ${plural(count, 'message')}`,
}

const MOST_KINDS = 30

/** Counts what an import does not take as it is, by kind. */
export class Omissions {
  private readonly counts = new Map<keyof typeof HEADINGS, Map<string, number>>()

  add(what: keyof typeof HEADINGS, kind: string, count = 1): void {
    if (!count) return
    const kinds = getOrAdd(this.counts, what, () => new Map<string, number>())
    const name = kinds.has(kind) || kinds.size < (what === 'time' ? 1 : MOST_KINDS) ? kind : 'others'
    kinds.set(name, (kinds.get(name) ?? 0) + count)
  }

  /** By the export's own name for its type. */
  content(type: unknown): undefined {
    this.add('content', quote(String(type)))
  }

  /** One time that cannot be read must not cost years of history. */
  time(value: unknown): number | undefined {
    const refuse = (problem: string): never => {
      throw new UnreadableChat(`the first ${problem}`)
    }
    try {
      return value === 0 ? undefined : timeOf({ value, refuse })
    } catch (error) {
      if (!(error instanceof UnreadableChat)) throw error
      this.add('time', error.message)
      return undefined
    }
  }

  get warnings(): string[] {
    return (Object.keys(HEADINGS) as (keyof typeof HEADINGS)[]).flatMap((what) => {
      const kinds = this.counts.get(what)
      if (!kinds) return []
      const total = [...kinds.values()].reduce((sum, count) => sum + count)
      const named = Array.from(kinds, ([kind, count]) => (count > 1 && kinds.size > 1 ? `${kind}: ${count}` : kind))
      return `${HEADINGS[what](total)} (${named.join(', ')}).`
    })
  }
}
