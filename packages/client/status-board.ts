import { asError, Emitter, type FactweaveError, type Report, type Status, type Unsubscribe } from '../core/index.js'

type Reading = Omit<Status, 'lastError'> & {
  /** Errors that pass by themselves, while they last. */
  troubles: (FactweaveError | undefined)[]
}

/** Works the status out when it is read, so that a write pays nothing for it, and tells listeners of changes. */
export class StatusBoard {
  private readonly read: () => Reading
  private readonly onError: Report | undefined
  // A listener's own error is not announced: that would call it again, without end.
  private readonly listeners = new Emitter<Status>((error) => this.report(error))
  private current: Status | undefined
  private announced: Status | undefined
  private latest: FactweaveError | undefined
  private lasting: FactweaveError | undefined

  constructor(read: () => Reading, onError: Report | undefined) {
    this.read = read
    this.onError = onError
  }

  get status(): Status {
    const { troubles, ...reading } = this.read()
    const errors = [...troubles, this.lasting]
    const next = { ...reading, lastError: errors.includes(this.latest) ? this.latest : errors.find(Boolean) }
    const { current } = this
    if (current && (Object.keys(next) as (keyof Status)[]).every((name) => next[name] === current[name])) return current
    this.current = Object.freeze(next)
    return next
  }

  subscribe(listener: (status: Status) => void): Unsubscribe {
    return this.listeners.subscribe(listener)
  }

  announce(): void {
    const { status } = this
    if (status === this.announced) return
    this.announced = status
    this.listeners.emit(status)
  }

  report(error: FactweaveError): void {
    this.latest = error
    if (!this.read().troubles.includes(error)) this.lasting = error
    try {
      if (this.onError) this.onError(error)
      else if (error.code === 'callback_failed' || error.code === 'unsent_writes') console.error(error)
    } catch (cause) {
      console.error(asError(cause, 'callback_failed', 'onError threw'))
    }
  }
}
