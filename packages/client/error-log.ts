import { asError, type FactweaveError, type Report } from '../core/index.js'

/** Passes a device's errors to the app, and picks the one that its status shows. */
export class ErrorLog {
  /** Errors that pass by themselves, while they last. */
  private readonly troubles: () => (FactweaveError | undefined)[]
  private readonly onError: Report | undefined
  private latest: FactweaveError | undefined
  private lasting: FactweaveError | undefined

  constructor(troubles: ErrorLog['troubles'], onError: Report | undefined) {
    this.troubles = troubles
    this.onError = onError
  }

  get last(): FactweaveError | undefined {
    const errors = [...this.troubles(), this.lasting]
    return errors.includes(this.latest) ? this.latest : errors.find(Boolean)
  }

  report(error: FactweaveError): void {
    this.latest = error
    if (!this.troubles().includes(error)) this.lasting = error
    try {
      if (this.onError) this.onError(error)
      else if (error.code === 'callback_failed' || error.code === 'unsent_writes') console.error(error)
    } catch (cause) {
      console.error(asError(cause, 'callback_failed', 'onError threw'))
    }
  }
}
