import { type Claim, type FactweaveError, positionOf, type SyncLink, type Unsubscribe } from '../../core/index.js'

const STAGES = ['unsaved', 'saved', 'synced'] as const

export type Delivery = (typeof STAGES)[number]

/** Follows commits from applied to saved to synced, whoever wrote them. */
export class Deliveries {
  private readonly link: SyncLink
  private readonly changed: () => void
  private readonly stages = new Map<string, number>()
  private readonly failedToSave = new Set<string>()
  private readonly ended = new AbortController()
  private readonly stopWatching: Unsubscribe

  constructor(link: SyncLink, changed: () => void) {
    this.link = link
    this.changed = changed
    this.stopWatching = link.onStatus(({ unsaved }) => {
      if (!unsaved) for (const commit of [...this.failedToSave]) this.awaitSaving(commit)
    })
  }

  /** The stage that all these claims have reached. A writer's commits travel in order, so its last one tells. */
  of(claims: readonly Claim[]): Delivery {
    const last = new Map<number, Claim>()
    for (const claim of claims) {
      const { writer, clock } = positionOf(claim.commit)
      const known = last.get(writer)
      if (!known || positionOf(known.commit).clock < clock) last.set(writer, claim)
    }
    return STAGES[Math.min(2, ...Array.from(last.values(), ({ commit }) => this.stageOf(commit)))] as Delivery
  }

  stop(): void {
    this.stopWatching()
    this.ended.abort()
  }

  private stageOf(commit: string): number {
    if (!this.stages.has(commit)) {
      this.stages.set(commit, 0)
      this.awaitSaving(commit)
      // With no server, or a refusal, the commit stays at the stage that it has.
      this.link.synced(commit, { signal: this.ended.signal }).then(
        () => this.reach(commit, 2),
        () => {},
      )
    }
    return this.stages.get(commit) as number
  }

  private awaitSaving(commit: string): void {
    this.failedToSave.delete(commit)
    this.link.saved(commit, { signal: this.ended.signal }).then(
      () => this.reach(commit, 1),
      ({ code }: FactweaveError) => code === 'storage_failed' && this.failedToSave.add(commit),
    )
  }

  private reach(commit: string, stage: number): void {
    this.stages.set(commit, Math.max(stage, this.stages.get(commit) ?? 0))
    this.changed()
  }
}
