import { closeSync, fstatSync, openSync, statSync, writeSync } from 'node:fs'
import { join } from 'node:path'

/**
 * A file in a space's folder that each handle keeps open. An open file outlives its name, so through it a handle can
 * tell a folder that was cleared from one that was lost, though neither leaves anything on the disk.
 */
export class Tether {
  private readonly path: string
  private readonly descriptor: number
  private readonly size: number

  constructor(folder: string) {
    this.path = join(folder, 'open')
    this.descriptor = openSync(this.path, 'a', 0o600)
    this.size = fstatSync(this.descriptor).size
  }

  /** Whether its folder is gone, or another has taken the name. */
  get isCut(): boolean {
    const present = statSync(this.path, { bigint: true, throwIfNoEntry: false })
    return present?.ino !== fstatSync(this.descriptor, { bigint: true }).ino
  }

  get wasCleared(): boolean {
    return fstatSync(this.descriptor).size > this.size
  }

  tellCleared(): void {
    writeSync(this.descriptor, '.')
  }

  close(): void {
    closeSync(this.descriptor)
  }
}
