import type { OpenOptions } from 'factweave'
import type { ServerOptions } from 'factweave/server'
import { expect, onTestFinished } from 'vitest'
import { type Build, released } from './builds.js'
import { readAll, recordsOf, sharedPart, syncAll } from './reading.js'
import type { Device } from './story.js'

/** The tests have writes refused and erased, and stop servers. */
const EXPECTED = ['refused', 'erased', 'connection_failed']

/** A build's server on loopback. It closes with the test, which fails if the server reported an error. */
export async function serve(build: Build, options: ServerOptions, port = 0) {
  const errors = []
  const server = await build.createServer({ ...options, onError: (error) => errors.push(error) })
  onTestFinished(async () => {
    await server.close()
    expect(errors).toEqual([])
  })
  return { build, server, url: await server.listen({ port }) }
}

/** A device that closes with the test, which fails if it reported an error that is not `EXPECTED`. */
export async function openDevice(build: Build, options: Omit<OpenOptions, 'schema'>) {
  const errors = []
  const onError = (error) => errors.push(error)
  const memory = await build.openMemory({ schema: build.schema, source: 'stated', onError, ...options })
  onTestFinished(async () => {
    await memory.close()
    expect(errors.filter(({ code }) => !EXPECTED.includes(code))).toEqual([])
  })
  return { build, memory, errors }
}

/** Syncs the devices, and expects the same records, readings and rendered bytes on all, with nothing left to send. */
export async function expectConverged(...devices: Device[]): Promise<void> {
  const memories = devices.map(({ memory }) => memory)
  // What one device learns in a sync may make it write again.
  do await syncAll(...memories)
  while (memories.some(({ status }) => status.unsent))
  const held = devices.map(({ build, memory }) => ({
    build,
    records: recordsOf(build, memory),
    reading: readAll(build, memory),
  }))
  const oldest = held.find(({ build }) => build === released) ?? held[0]
  for (const { build, records, reading } of held) {
    expect(records).toMatchObject(oldest.records)
    expect(sharedPart(reading)).toMatchObject(sharedPart(oldest.reading))
    expect(reading).toEqual(held.find((other) => other.build === build).reading)
  }
}

export function expectExtends(next: string[], last: string[]): void {
  expect(next.slice(0, last.length)).toEqual(last)
  expect(next.length).toBeGreaterThan(last.length)
}
