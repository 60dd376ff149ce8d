import { counter, defineSchema, fact, list, openMemory, set } from 'factweave'
import { openThread, render, toAnthropic } from 'factweave/prompt'
import { bindDoc } from 'factweave/yjs'
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest'
import * as Y from 'yjs'
import { z } from 'zod'

export const schema = defineSchema({
  city: fact(z.string()),
  'key.*': fact(z.string()),
  todos: set(z.string()),
  log: list(z.string()),
  steps: counter(),
})

export const MAP = 'factweave:u1'

/** A memory bound to a doc. `log` has what a persistence would have stored of that doc. */
export async function peer({ doc = new Y.Doc(), bind = {}, ...options } = {}) {
  const errors = []
  const log = []
  const onError = (error) => errors.push(error)
  const memory = await openMemory({ schema, space: 'u1', source: 'stated', onError, ...options })
  onTestFinished(() => memory.close())
  doc.on('update', (update) => log.push(update))
  const unbind = bindDoc(memory, doc, bind)
  return { memory, doc, errors, log, unbind, map: doc.getMap(MAP), codes: () => errors.map(({ code }) => code) }
}

/** A binding writes at the end of the task. */
export async function tick(): Promise<void> {
  for (let turn = 0; turn < 10; turn++) await undefined
}

export const stateOf = (doc: Y.Doc) => Y.encodeStateAsUpdate(doc)
export const textOf = (doc: Y.Doc) => Buffer.from(stateOf(doc)).toString('latin1')

export function load(doc: Y.Doc, updates: Uint8Array[]): Y.Doc {
  Y.transact(
    doc,
    () => {
      for (const update of updates) Y.applyUpdate(doc, update)
    },
    'provider',
    false,
  )
  return doc
}

export const copyOf = (doc: Y.Doc) => load(new Y.Doc(), [stateOf(doc)])

/** Does what a provider does, until no doc has anything more to say. */
export async function sync(...peers: { doc: Y.Doc }[]): Promise<void> {
  const docs = peers.map(({ doc }) => doc)
  for (let round = 0, updates = 1; updates; round++) {
    if (round > 10) throw new Error('The docs never came to rest.')
    await tick()
    updates = 0
    const count = () => updates++
    for (const doc of docs) doc.on('update', count)
    for (const from of docs)
      for (const to of docs) if (to !== from) load(to, [Y.encodeStateAsUpdate(from, Y.encodeStateVector(to))])
    await tick()
    for (const doc of docs) doc.off('update', count)
  }
}

export function useFakeTimers(): void {
  beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }))
  afterEach(() => void vi.useRealTimers())
}

/** Longer than any pause of a binding's. */
export const pause = () => vi.advanceTimersByTimeAsync(3001)

export const factsOf = ({ memory }) => Object.fromEntries(memory.entries())
export const renderedOf = ({ memory }) => render(memory.pin()).text

export async function promptOf({ memory }): Promise<string> {
  return JSON.stringify(toAnthropic(await openThread(memory, 'chat').prepare({ instructions: 'Be brief.' })))
}
