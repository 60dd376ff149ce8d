import type { Report } from '../base/emitter.js'
import { NO_WRITER } from './arrivals.js'
import { type Applied, Ledger } from './ledger.js'
import { Overlay } from './overlay.js'

/** A ledger that many writers read, each through an overlay. Its `size` also counts what they have added. */
export class SharedLedger extends Ledger {
  /** An overlay follows for as long as anything can read it, such as a view that has outlived its memory. */
  private readonly overlays = new Set<WeakRef<Overlay>>()

  constructor(report: Report) {
    super(report)
    this.subscribe((applied) => this.pass(applied))
  }

  overlay(report: Report): Overlay {
    const { store, index, arrivals, reissues, authors } = this
    const skipTo = (size: number) => {
      arrivals.add(NO_WRITER, 0, this.size)
      this.size = size
    }
    const overlay = new Overlay(report, { ledger: this, store, index, arrivals, reissues, authors, skipTo })
    this.overlays.add(new WeakRef(overlay))
    return overlay
  }

  /** One overlay's subscriber may read another, so all take the change in before any tells of it. */
  private pass(applied: Applied): void {
    const tells: (() => void)[] = []
    for (const held of this.overlays) {
      const overlay = held.deref()
      if (overlay) tells.push(overlay.follow(applied))
      else this.overlays.delete(held)
    }
    for (const tell of tells) tell()
  }
}
