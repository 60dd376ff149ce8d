import { type FSWatcher, watch } from 'node:fs'
import { OWN_FOLDER } from './paths.js'

/** Systems ration watches. Folders past this many are left to the periodic pass. */
const MOST_WATCHES = 2000

/** Watches folders, not files: an atomic save replaces the file, and a watch on it would go deaf. */
export class Watcher {
  private readonly changed: () => void
  private watches: FSWatcher[] = []

  constructor(changed: () => void) {
    this.changed = changed
  }

  /** Watches the folders that `walk` names, in place of the earlier ones, with no gap between. */
  async renew<T>(walk: (add: (folder: string) => void) => Promise<T>): Promise<T> {
    const earlier = this.watches
    this.watches = []
    try {
      return await walk((folder) => this.add(folder))
    } finally {
      for (const watch of earlier) watch.close()
    }
  }

  close(): void {
    for (const watch of this.watches.splice(0)) watch.close()
  }

  private add(folder: string): void {
    if (this.watches.length >= MOST_WATCHES) return
    try {
      const heard = (_event: string, name: string | null) => name?.startsWith(OWN_FOLDER) || this.changed()
      this.watches.push(watch(folder, heard).on('error', this.changed))
    } catch {
      // The periodic pass covers a folder that cannot be watched.
    }
  }
}
