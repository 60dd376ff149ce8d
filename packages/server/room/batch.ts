import type { Applied, Range } from '../../core/index.js'
import { type Admitted, admit, type Rejected, type Space } from '../admission/admit.js'
import type { Steps } from '../admission/steps.js'
import { Broadcast } from './broadcast.js'
import type { Change, Progress } from './keeper.js'
import type { Task } from './task.js'

/** One exchange between a room and the store. */
export class Batch {
  tasks: Task[] | undefined
  readonly outcomes = new Map<Task, Admitted | Rejected>()
  readonly broadcast = new Broadcast()
  /** Undefined if the store turned out to have been restored. */
  progress: Progress | undefined
  /** How many of the broadcast's commits came from the store. */
  followed = 0
  bytes = 0
  readonly began = performance.now()

  /** Notes what the ledger took from the store. */
  follow(applied: Applied): Applied {
    const { commits, removed, loaded } = applied
    const buried = loaded.flatMap(({ writer, clock, size, records }): Range[] =>
      records.length ? [] : [[writer, clock, size]],
    )
    this.broadcast.add(commits, removed, buried)
    this.followed = commits.length
    return applied
  }

  /** Admits the tasks' uploads, and returns what is to be stored. */
  *admit(tasks: Task[], given: Space): Steps<Pick<Change, 'commits' | 'removed' | 'buried'> | undefined> {
    const { broadcast } = this
    const space = { ...given }
    const { start } = space.ledger.cursor()
    const [removedBefore, buriedBefore] = [broadcast.removed.length, broadcast.buried.length]
    this.tasks = tasks
    for (const task of tasks) {
      if (!task.upload) continue
      const outcome = yield* admit(space, task.upload)
      this.outcomes.set(task, outcome)
      if ('reason' in outcome) continue
      broadcast.add(outcome.accepted, outcome.removed, outcome.buried, task.sender)
      broadcast.add(outcome.issued, [], [])
      if (!outcome.accepted.length) continue
      space.storedBytes += task.upload.update.length
      space.loadedBytes += task.upload.update.length
    }
    const commits = broadcast.commits.slice(this.followed)
    const removed = broadcast.removed.slice(removedBefore).filter(({ arrival }) => arrival < start)
    return commits.length ? { commits, removed, buried: broadcast.buried.slice(buriedBefore) } : undefined
  }
}
