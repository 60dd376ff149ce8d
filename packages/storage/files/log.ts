import { type FileHandle, rm } from 'node:fs/promises'
import { ifMissing, replaceFile, withFile } from './durable.js'
import { checkHeader, frameOf, HEADER_BYTES, newHeader, scanFrames } from './log-format.js'

async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(end - start)
  for (let filled = 0; filled < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, filled, Math.min(bytes.length - filled, 2 ** 30), start + filled)
    if (!bytesRead) return bytes.subarray(0, filled)
    filled += bytesRead
  }
  return bytes
}

/** One handle's place in a log file. Every method needs the folder's lock. */
export class Log {
  /** Updates that other handles wrote, and that have not been taken. */
  unread: Uint8Array[] = []
  /** The header of the file that `end` points into. Undefined while there is no file. */
  private header: Buffer | undefined
  private end = 0
  private damaged: Buffer[] = []
  private readonly path: string
  private readonly aside: string
  private readonly onDamage: (what: string, bytes?: Uint8Array) => void

  constructor(path: string, onDamage: Log['onDamage']) {
    this.path = path
    this.aside = `${path}.damaged`
    this.onDamage = onDamage
  }

  async read(): Promise<Uint8Array[]> {
    await this.refresh()
    return this.unread.splice(0)
  }

  async append(update: Uint8Array): Promise<void> {
    const frame = frameOf(update)
    const appended = await withFile(this.path, 'r+', async (file) => {
      const size = await this.catchUp(file)
      if (size < HEADER_BYTES) return false
      if (size > this.end) await file.truncate(this.end)
      try {
        for (let written = 0; written < frame.length; ) {
          written += (await file.write(frame, written, frame.length - written, this.end + written)).bytesWritten
        }
        await file.datasync()
      } catch (error) {
        // After a failed fsync the frame may be readable and yet not on the disk.
        await file.truncate(this.end)
        throw error
      }
      this.end += frame.length
      return true
    }).catch(ifMissing)
    if (appended === undefined) this.foundMissing()
    if (!appended) await this.replace(frame)
  }

  /** Damaged bytes go to a file beside the log if `keepDamaged`; otherwise that file goes too. */
  async compact(merge: (unread: Uint8Array[]) => Uint8Array, keepDamaged: boolean): Promise<void> {
    await this.refresh()
    const frame = frameOf(merge([...this.unread]))
    if (!keepDamaged) await rm(this.aside, { force: true })
    else if (this.damaged.length) {
      await withFile(this.aside, 'a', async (file) => {
        await file.writeFile(Buffer.concat(this.damaged))
        await file.sync()
      })
    }
    await this.replace(frame)
  }

  /** Takes in what other handles have done to the file. Throws if a later release wrote it. */
  async refresh(): Promise<void> {
    const size = await withFile(this.path, 'r', (file) => this.catchUp(file)).catch(ifMissing)
    if (size === undefined) this.foundMissing()
  }

  /** Leaves an empty log. */
  async clear(): Promise<void> {
    await rm(this.aside, { force: true })
    await this.replace(Buffer.alloc(0))
  }

  /** The log has gone on purpose, so to find none is no damage. */
  forget(): void {
    this.restart(undefined, 0)
  }

  /** Fails once if the log was there before: an update appended now would follow a gap, and must not pass for saved. */
  private foundMissing(): void {
    if (!this.header) return
    this.restart(undefined, 0)
    this.onDamage(`${this.path} was deleted while open`)
    throw new Error('the log was deleted')
  }

  private restart(header: Buffer | undefined, end: number): void {
    this.header = header
    this.end = end
    this.unread = []
    this.damaged = []
  }

  private async replace(frame: Buffer): Promise<void> {
    const header = newHeader()
    await replaceFile(this.path, Buffer.concat([header, frame]))
    this.restart(header, header.length + frame.length)
  }

  /** Returns the file's size, which exceeds `end` by any torn tail. */
  private async catchUp(file: FileHandle): Promise<number> {
    const [{ size }, header] = await Promise.all([file.stat(), readRange(file, 0, HEADER_BYTES)])
    const same = this.header?.equals(header)
    if (!same || size < this.end) {
      // Without a whole header, the scan starts at the first byte and reports the header as damage.
      this.restart(header, checkHeader(header, this.path) ? HEADER_BYTES : 0)
      if (same || !size) this.onDamage(`${this.path} was cut short`)
    }
    if (size === this.end) return size
    const { updates, damaged, end } = scanFrames(await readRange(file, this.end, size))
    for (const { at, bytes } of damaged) {
      this.damaged.push(bytes)
      this.onDamage(`${bytes.length} damaged bytes at offset ${this.end + at} of ${this.path} were skipped`, bytes)
    }
    this.unread = this.unread.concat(updates)
    this.end += end
    return size
  }
}
