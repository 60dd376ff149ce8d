import * as agent from 'factweave/agent'
import * as prompt from 'factweave/prompt'
import { z } from 'zod'
import { linkOf } from '../../packages/client/device-link.js'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { replicaOf } from '../../packages/core/index.js'
import * as main from '../../packages/index.js'
import { importReleased } from '../compat/released.js'

/** The library as one version of an app uses it. */
function build(isRelease: boolean, ...modules) {
  const api = Object.assign({ isRelease }, ...modules)
  const { counter, defineSchema, fact, list, set } = api
  api.schema = defineSchema({
    'fact.*': fact(z.string()),
    'secret.*': fact(z.string()),
    'diary.*': list(z.string()),
    items: set(z.string()),
    debit: counter(),
    credit: counter(),
    transfers: list(z.string()),
    laps: counter(),
    'learned.*': counter(),
  })
  return api
}

export const today = build(false, { linkOf, openMemoryOn, replicaOf }, main, prompt, agent)

/**
 * A later version of the app. Each key has been renamed and back, and converted, so that it stores its claims as a changed
 * schema would, and yet reads and writes what the other versions do.
 */
export const upgraded = {
  ...today,
  schema: main.defineSchema(Object.fromEntries(Object.entries(today.schema.keys).map(changed))),
}

function changed([key, declaration]) {
  const same = (value) => value
  const was = [{ key }, { key: `interim.${key}`, as: declaration, up: same, down: same }]
  const { kind, type } = declaration
  return [key, type ? today[kind](type, { was }) : today[kind]({ was })]
}

const RELEASED_MODULES = [
  'packages/client/device-link.js',
  'packages/client/open-memory.js',
  'packages/core/memory.js',
  'factweave',
  'factweave/prompt',
  'factweave/agent',
]

export const released = build(true, ...(await Promise.all(RELEASED_MODULES.map(importReleased))))
