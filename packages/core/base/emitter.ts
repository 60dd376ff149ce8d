import { asError, type FactweaveError } from './errors.js'
import type { Unsubscribe } from './wait.js'

export type Report = (error: FactweaveError) => void

/** Delivers events in order, also those that a listener causes. A listener that throws is reported and stops no other. */
export class Emitter<Event> {
  private readonly listeners = new Set<{ call: (event: Event) => void }>()
  private readonly queue: Event[] = []
  private readonly report: Report

  constructor(report: Report) {
    this.report = report
  }

  subscribe(call: (event: Event) => void): Unsubscribe {
    const listener = { call }
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  emit(event: Event): void {
    if (this.queue.push(event) > 1) return
    try {
      for (const next of this.queue) {
        for (const listener of [...this.listeners]) {
          try {
            if (this.listeners.has(listener)) listener.call(next)
          } catch (cause) {
            this.report(asError(cause, 'callback_failed', 'A subscriber threw'))
          }
        }
      }
    } finally {
      this.queue.length = 0
    }
  }
}
