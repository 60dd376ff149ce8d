import { createAssistant } from 'factweave/ai-sdk'
import type { Turn } from 'factweave/prompt'
import { createServer, memoryStore } from 'factweave/server'
import { assistantOptions } from '../shared/assistant.js'
import { keepPlanning } from '../shared/plan.js'
import { schema } from '../shared/schema.js'
import { writeYears } from './years.js'

export const STORY_PATH = '/story'

export type Stage = Awaited<ReturnType<typeof openStage>>

/** Where one story plays: a server, a store in memory and a worker of its own. Closing it leaves nothing. */
export async function openStage(space: string, onRequest: (turn: Turn) => void) {
  const server = await createServer({ store: memoryStore(), schema, auth: false, http: false, path: STORY_PATH })
  const assistant = createAssistant(assistantOptions(onRequest))
  let workers = 0
  const startWorker = () => assistant.serve(server, { actor: `worker ${++workers}` })
  let worker = startWorker()
  // What factweave is compared with: one JSON record, which each save replaces.
  let record: object = {}

  return {
    server,

    record(save: object | undefined) {
      record = save ?? record
      return record
    },

    async replaceWorker() {
      const old = worker
      worker = startWorker()
      await old.close()
    },

    /** Plans from what the server holds, and with a handoff, from what the device has not sent yet too. */
    async plan(handoff: string | undefined) {
      if (handoff !== undefined) await server.admit({ space, handoff })
      const memory = await server.open({ schema, space, actor: 'planner' })
      try {
        await keepPlanning(memory).idle()
        await memory.sync()
        return { city: memory.get('city'), plan: memory.get('plan') }
      } finally {
        await memory.close()
      }
    },

    async writeYears() {
      const memory = await server.open({ schema, space, actor: 'you', session: 'old phone', source: 'stated' })
      return writeYears(memory).finally(memory.close)
    },
  }
}
