import type { IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import { FactweaveError } from 'factweave'
import type { Server } from 'factweave/server'
import { z } from 'zod'
import { spaceName } from '../shared/schema.js'
import { planWeekend } from './agent.js'
import { askModel } from './model.js'
import type { ModelSettings } from './settings.js'

const MOST_BYTES = 4 * 2 ** 20
const MOST_RECORDS = 100
const BAD_INPUT = ['malformed', 'invalid_argument', 'unsupported_version', 'limit_exceeded']

const recordRequest = z.object({ space: spaceName, save: z.record(z.string(), z.json()).optional() })
const planRequest = z.object({ space: spaceName, handoff: z.string().optional() })
const modelRequest = z.object({
  system: z.json().optional(),
  messages: z.array(z.json()),
  tools: z.array(z.json()).optional(),
})

/** Answers the page's POST requests with a status and a body. */
export function createApi(server: Server, model: ModelSettings | undefined) {
  // What factweave is compared with: one JSON record for each user, which each save replaces.
  const records = new Map<string, object>()

  const routes = new Map<string, (body: unknown) => unknown>()
  routes.set('/api/record', (body) => {
    const { space, save } = recordRequest.parse(body)
    if (save) records.set(space, save)
    if (records.size > MOST_RECORDS) records.delete(records.keys().next().value as string)
    return records.get(space) ?? {}
  })
  routes.set('/api/plan', (body) => {
    const { space, handoff } = planRequest.parse(body)
    return planWeekend(server, space, handoff)
  })
  if (model) routes.set('/api/model', (body) => askModel(model, modelRequest.parse(body)))

  return async (path: string, request: IncomingMessage): Promise<[status: number, body: unknown]> => {
    const route = routes.get(path)
    if (!route) return [404, { error: 'There is no such address.' }]
    if (!(Number(request.headers['content-length']) <= MOST_BYTES))
      return [413, { error: `Send a Content-Length of at most ${MOST_BYTES} bytes.` }]
    try {
      return [200, await route(await json(request))]
    } catch (error) {
      if (error instanceof z.ZodError) return [400, { error: z.prettifyError(error) }]
      const isBadInput = error instanceof FactweaveError ? BAD_INPUT.includes(error.code) : error instanceof SyntaxError
      return [isBadInput ? 400 : 502, { error: (error as Error).message }]
    }
  }
}
