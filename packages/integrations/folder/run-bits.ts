import { z } from 'zod'
import { defineSchema, fact, type Replica, subjects } from '../../core/index.js'
import { FILE } from '../files.js'
import { type DiskFile, isExecutable, setExecutable } from './disk.js'
import type { FolderState } from './folder-state.js'

/** A scope, so that no prompt shows them. Its keys are paths. */
export const runBitsOf = (replica: Replica): Replica =>
  replica.scoped('executable', defineSchema({ '*': fact(z.boolean()) }))

/** Keeps the run bit of files and the memory in agreement. Whichever has changed since they last agreed wins. */
export class RunBits {
  private readonly replica: Replica
  private readonly root: string
  private readonly state: FolderState
  /** So that a bit which the server refuses is not sent again and again. */
  private readonly stored = new Set<string>()

  constructor(replica: Replica, root: string, state: FolderState) {
    this.replica = runBitsOf(replica)
    this.root = root
    this.state = state
  }

  /** Call it once the file exists. `before` is the file as the pass found it. Says what it did, if anything. */
  reconcile(path: string, onDisk: string, before: DiskFile | undefined): 'stored' | 'written' | undefined {
    const { replica } = this
    const { executables } = this.state
    const claims = replica.claims(path)
    const held = replica.pin().get(path) === true
    const found = !!before && isExecutable(before.mode)
    // With no claim left, as after a refusal, the memory has no word on it.
    const isChangedHere = !!before && (found !== executables.has(path) || !claims.length)
    if (found !== held && isChangedHere && !claims.length && this.stored.has(path)) return undefined
    let now = found
    if (found !== held && isChangedHere) {
      this.stored.add(path)
      const about = [subjects.derived(FILE + path)]
      replica.commit((draft) => draft.set(path, found, { about }))
    } else if (found !== held) now = setExecutable(this.root, onDisk, held)
    if (now) executables.add(path)
    else executables.delete(path)
    return found === held ? undefined : isChangedHere ? 'stored' : now !== found ? 'written' : undefined
  }
}
