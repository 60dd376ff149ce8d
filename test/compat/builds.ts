import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import * as main from 'factweave'
import * as agent from 'factweave/agent'
import * as prompt from 'factweave/prompt'
import * as server from 'factweave/server'
import * as file from 'factweave/storage/file'
import * as indexedDb from 'factweave/storage/indexeddb'
import * as native from 'factweave/storage/native'
import * as transfer from 'factweave/transfer'
import { z } from 'zod'
import { importReleased, releasedFolder } from './released.js'

const SECRET = 'a secret for tests, of more than 32 bytes'
const ENTRIES = [
  '',
  '/agent',
  '/prompt',
  '/server',
  '/transfer',
  '/storage/file',
  '/storage/indexeddb',
  '/storage/native',
]
const todaysApi = { ...main, ...agent, ...prompt, ...server, ...transfer, ...file, ...indexedDb, ...native }

/** One version's public API, with the same app's schema and tokens on top. */
function buildOf(name: string, api: typeof todaysApi) {
  const { counter, defineSchema, fact, list, max, min, set, text } = api
  return {
    ...api,
    name,
    auth: { secret: SECRET },
    token: (grant: Partial<server.Grant> = {}) =>
      api.signToken({ actor: 'user', spaces: ['*'], erase: true, ...grant }, { secret: SECRET }),
    schema: defineSchema({
      city: fact(z.string(), { priority: 5 }),
      mood: fact(z.string(), { merge: 'latest' }),
      dose: fact(z.number(), { merge: 'manual' }),
      address: fact(z.object({ street: z.string(), floor: z.number() })),
      'key.*': fact(z.string()),
      todos: set(z.string()),
      visits: list(z.string()),
      steps: counter(),
      best: max(),
      lowest: min(),
      diary: text(),
    }),
    threadSchema: defineSchema({ topic: fact(z.string()) }),
  }
}

export type Build = ReturnType<typeof buildOf>

export const today = buildOf('today', todaysApi)
export const released = buildOf(
  'released',
  Object.assign({}, ...(await Promise.all(ENTRIES.map((entry) => importReleased(`factweave${entry}`))))),
)

/** Runs a build's command line. It rejects if the command fails. */
export async function runCommand(build: Build, ...args: string[]): Promise<void> {
  if (build === released) {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('FACTWEAVE_')))
    await promisify(execFile)(process.execPath, [join(releasedFolder(), 'dist/cli/main.js'), ...args], { env })
  } else {
    const { code, stderr } = await (await import('../support/in-process-cli.js')).factweave(...args)
    if (code) throw new Error(`factweave ${args[0]} exited with ${code}: ${stderr}`)
  }
}

/** Each folder in it is one run of `capture-release.ts`. */
export const GOLDEN = fileURLToPath(new URL('golden', import.meta.url))
