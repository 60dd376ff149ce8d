import { describe, expect, it, onTestFinished, vi } from 'vitest'
import type { Storage } from '../../packages/core/index.js'
import { withCode } from './local-memory.js'
import { seeded } from './random.js'

/** One empty disk, and the ways to look under the storage and to break it. */
export interface Disk {
  /** A new storage on this disk, as after a restart. */
  storage(): Storage
  /** Makes the nth step of writing from now on fail, once. Returns whether it has. */
  failStep(nth: number): () => boolean
  /** Flips a bit in the stored update that holds this text. */
  corrupt(text: string): unknown
  /** Marks the stored space as written by a later release. */
  upgrade(): unknown
  bytes(): Buffer | Promise<Buffer>
}

export const bytesOf = (text: string) => new TextEncoder().encode(text)
export const textsOf = (updates: Uint8Array[]) => updates.map((update) => new TextDecoder().decode(update))

/** A handle whose events are spies. It closes when the test ends. */
export function openHandle(storage: Storage, space = 'u1') {
  const events = { changed: vi.fn(), damaged: vi.fn() }
  const handle = storage.open(space, events)
  onTestFinished(() => handle.close())
  return { ...handle, ...events, texts: async () => textsOf(await handle.read()) }
}

/** Calls `step` at each step of writing. After `failStep(n)`, the nth call returns true. */
export function faults() {
  let left = Number.POSITIVE_INFINITY
  return {
    step: () => left-- === 0,
    failStep(nth: number) {
      left = nth
      return () => {
        const failed = left < 0
        left = Number.POSITIVE_INFINITY
        return failed
      }
    },
  }
}

/** What every `Storage` owes its caller. */
export function storageContract(name: string, newDisk: () => Disk) {
  const setUp = async (...texts: string[]) => {
    const disk = newDisk()
    const open = (space?: string) => openHandle(disk.storage(), space)
    const handle = open()
    for (const text of texts) await handle.append(bytesOf(text))
    return { disk, open, handle }
  }

  describe(`${name} keeps the storage contract`, () => {
    it('gives a new handle what was appended, in order, and each handle only what is new to it', async () => {
      const { open, handle } = await setUp('one', '', 'two')
      const other = open()
      expect(await other.texts()).toEqual(['one', '', 'two'])
      expect(await other.texts()).toEqual([])
      await other.append(bytesOf('three'))
      expect(await handle.texts()).toEqual(['three'])
      expect(handle.damaged).not.toHaveBeenCalled()
    })

    it('does not skip what another handle wrote just before its own append', async () => {
      const { open, handle } = await setUp('one')
      await open().append(bytesOf('theirs'))
      await handle.append(bytesOf('mine'))
      expect(await handle.texts()).toContain('theirs')
    })

    it('stores every byte value, a view into a larger buffer, and 3 MB', async () => {
      const { open, handle } = await setUp()
      const update = new Uint8Array(3_000_010).map((_, index) => index * 7 + (index >> 8)).subarray(5, -4)
      await handle.append(update)
      expect(Buffer.compare((await open().read())[0], update)).toBe(0)
    })

    it('keeps spaces apart, whatever their names', async () => {
      const { open } = await setUp()
      const names = [
        'a',
        'A',
        'a:b',
        '..',
        '../a',
        'CON',
        'é',
        'e\u0301',
        '\ud800',
        '\ud801',
        'a\0b',
        '語'.repeat(1024),
      ]
      for (const [index, space] of names.entries()) await open(space).append(bytesOf(`#${index}`))
      await open('a').clear()
      for (const [index, space] of names.entries())
        expect(await open(space).texts()).toEqual(index ? [`#${index}`] : [])
    })

    it('hints to other handles after an append, a compaction and a clear', async () => {
      const { open, handle } = await setUp('one')
      const other = open()
      for (const write of [
        () => handle.append(bytesOf('two')),
        () => handle.compact(() => bytesOf('all')),
        handle.clear,
      ]) {
        await other.read()
        other.changed.mockClear()
        await write()
        await expect.poll(() => other.changed).toHaveBeenCalled()
      }
      expect(handle.changed).not.toHaveBeenCalled()
    })

    it('compacts with the unread updates in hand, and leaves no byte of the old log', async () => {
      const { disk, open, handle } = await setUp(`old-secret${'.'.repeat(9000)}old-secret`)
      const other = open()
      await other.read()
      await other.append(bytesOf('unread'))
      expect((await disk.bytes()).includes('old-secret')).toBe(true)
      await handle.compact((unread) => bytesOf(`merged ${textsOf(unread)}`))
      expect(await other.texts()).toEqual(['merged unread'])
      expect(await open().texts()).toEqual(['merged unread'])
      expect((await disk.bytes()).includes('old-secret')).toBe(false)
    })

    it('changes nothing when a callback throws', async () => {
      const { open, handle } = await setUp('one')
      await open().append(bytesOf('two'))
      const broken = () => JSON.parse('{')
      await expect(handle.compact(broken)).rejects.toThrow(withCode('storage_failed'))
      await expect(handle.note('n', broken)).rejects.toThrow(withCode('storage_failed'))
      expect(await handle.texts()).toContain('two')
      expect(await open().texts()).toEqual(['one', 'two'])
    })

    it('keeps notes exactly, changes them atomically, and forgets their old text', async () => {
      const { disk, open, handle } = await setUp()
      for (const text of ['old-secret', '', '\ufeffhalf \ud83d\0', undefined]) {
        expect(await handle.note('../n', () => text)).toBe(text)
        expect(await open().note('../n', (stored) => stored)).toBe(text)
        expect((await disk.bytes()).includes('old-secret')).toBe(text === 'old-secret')
      }
      const count = async (counter) => {
        for (let turn = 0; turn < 5; turn++) await counter.note('count', (text = '0') => String(Number(text) + 1))
      }
      await Promise.all([handle, open(), open()].map(count))
      expect(await handle.note('count', (text) => text)).toBe('15')
    })

    it('clears the log and the notes, and other handles go on', async () => {
      const { disk, open, handle } = await setUp('old-secret', 'two')
      await handle.note('n', () => 'old-secret')
      const other = open()
      await other.clear()
      expect((await disk.bytes()).includes('old-secret')).toBe(false)
      await other.append(bytesOf('fresh'))
      expect(await handle.texts()).toEqual(['fresh'])
      expect(await handle.note('n', (text) => text)).toBeUndefined()
    })

    it('reports a damaged update and loses no other', async () => {
      const { disk, open } = await setUp('first', 'second', 'third')
      await disk.corrupt('second')
      const [reader, compactor] = [open(), open()]
      expect(await reader.texts()).toEqual(['first', 'third'])
      await compactor.compact((unread) => bytesOf(textsOf(unread).join()))
      for (const { damaged } of [reader, compactor]) {
        expect(damaged).toHaveBeenCalledExactlyOnceWith(withCode('storage_failed', /"u1".*damaged/))
      }
      expect(await open().texts()).toEqual(['first,third'])
    })

    it('refuses a later format and leaves it untouched', async () => {
      const { disk, open } = await setUp('one')
      await disk.upgrade()
      const before = await disk.bytes()
      const { read, append, compact, note } = open()
      for (const call of [
        read,
        () => append(bytesOf('x')),
        () => compact(() => bytesOf('x')),
        () => note('n', () => 'x'),
      ]) {
        await expect(call()).rejects.toThrow(withCode('unsupported_version', /upgrade factweave/i))
      }
      expect((await disk.bytes()).equals(before)).toBe(true)
    })

    const long = 'new'.repeat(40)
    it.each([
      ['append', (handle) => handle.append(bytesOf(long)), ['one', 'two', long, 'old']],
      ['compact', (handle) => handle.compact(() => bytesOf(long)), [long, 'old']],
      ['note', (handle) => handle.note('n', () => long), ['one', 'two', long]],
    ])('makes %s all or nothing whichever step fails, and lets it be tried again', async (_, write, after) => {
      for (let nth = 0; ; nth++) {
        const { disk, open, handle } = await setUp('one', 'two')
        await handle.note('n', () => 'old')
        const state = async (reader = open()) => {
          const found = [...new Set(await reader.texts()), await reader.note('n', (text) => text)]
          expect(reader.damaged).not.toHaveBeenCalled()
          return found
        }
        const hasFailed = disk.failStep(nth)
        const outcome = await write(handle).catch((error) => error)
        if (!hasFailed()) return expect(nth).toBeGreaterThan(0)
        expect(outcome).toEqual(withCode('storage_failed'))
        expect([['one', 'two', 'old'], after]).toContainEqual(await state())
        await write(handle)
        expect(await state()).toEqual(after)
      }
    })

    it.each([1, 2])('loses nothing as three handles append, read and compact at once (seed %i)', async (seed) => {
      const { open } = await setUp()
      const written = []
      const work = async (id) => {
        const [handle, random, known] = [open(), seeded(seed * 10 + id), new Set()]
        const learn = (updates) => {
          for (const item of textsOf(updates).flatMap((text) => text.split(' '))) known.add(item)
        }
        for (let step = 0; step < 15; step++) {
          const item = `${id}.${step}`
          await handle.append(bytesOf(item))
          known.add(item)
          written.push(item)
          if (random.chance(0.3)) learn(await handle.read())
          if (!random.chance(0.3)) continue
          await handle.compact((unread) => {
            learn(unread)
            return bytesOf([...known].join(' '))
          })
        }
      }
      await Promise.all([0, 1, 2].map(work))
      expect(new Set((await open().texts()).join(' ').split(' '))).toEqual(new Set(written))
    })
  })
}
