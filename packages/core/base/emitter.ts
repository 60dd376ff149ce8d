import { asError, type FactweaveError } from './errors.js'
import type { Unsubscribe } from './wait.js'

export type Report = (error: FactweaveError) => void

interface Listener<Event> {
  call: ((event: Event) => void) | undefined
}

/** Delivers events in order, also those that a listener causes. A listener that throws is reported and stops no other. */
export class Emitter<Event> {
  private readonly listeners = new Set<Listener<Event>>()
  /** A copy of `listeners` to go through, kept until they change. */
  private round: Listener<Event>[] | undefined
  private readonly queue: Event[] = []
  private readonly report: Report

  constructor(report: Report) {
    this.report = report
  }

  subscribe(call: (event: Event) => void): Unsubscribe {
    const listener: Listener<Event> = { call }
    this.listeners.add(listener)
    this.round = undefined
    return () => {
      this.listeners.delete(listener)
      listener.call = this.round = undefined
    }
  }

  emit(event: Event): void {
    const { queue } = this
    if (queue.push(event) > 1) return
    try {
      // By index, as every write comes this way, and iterators are slow until V8 has optimised them away.
      for (let next = 0; next < queue.length; next++) {
        this.round ??= [...this.listeners]
        const { round } = this
        for (let index = 0; index < round.length; index++) {
          try {
            round[index]?.call?.(queue[next] as Event)
          } catch (cause) {
            this.report(asError(cause, 'callback_failed', 'A subscriber threw'))
          }
        }
      }
    } finally {
      queue.length = 0
    }
  }
}
