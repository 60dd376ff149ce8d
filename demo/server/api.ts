import type { IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import { streamText } from 'ai'
import { FactweaveError } from 'factweave'
import { z } from 'zod'
import { LONGEST_MESSAGE, spaceName } from '../shared/schema.js'
import { standIn } from '../shared/stand-in/model.js'
import type { Stage } from './stage.js'

const MOST_BYTES = 2 ** 20
const BAD_INPUT = ['malformed', 'invalid_argument', 'unsupported_version', 'limit_exceeded']

const storyRequest = z.object({
  space: spaceName,
  save: z.record(z.string(), z.json()).optional(),
  handoff: z.string().optional(),
  question: z.string().max(LONGEST_MESSAGE).default(''),
})

const ROUTES = new Map<string, (stage: Stage, body: z.output<typeof storyRequest>) => unknown>([
  ['/api/record', (stage, { save }) => stage.record(save)],
  ['/api/plan', (stage, { handoff }) => stage.plan(handoff)],
  ['/api/replace-worker', (stage) => stage.replaceWorker()],
  ['/api/years', (stage) => stage.writeYears()],
  // What a live turn is compared with: a reply that is streamed to the request that asked for it.
  ['/api/plain-reply', (_, { question }) => streamText({ model: standIn(), prompt: question }).textStream],
])

/** Answers a story's POST request with a status, and a body that is JSON or a stream of text. */
export async function answerStory(
  path: string,
  request: IncomingMessage,
  stageOf: (space: string) => Stage | undefined,
): Promise<[status: number, body: unknown]> {
  const route = ROUTES.get(path)
  if (!route) return [404, { error: 'There is no such address.' }]
  if (!(Number(request.headers['content-length']) <= MOST_BYTES))
    return [413, { error: `Send a Content-Length of at most ${MOST_BYTES} bytes.` }]
  try {
    const body = storyRequest.parse(await json(request))
    const stage = stageOf(body.space)
    return stage ? [200, (await route(stage, body)) ?? {}] : [404, { error: 'That story has ended.' }]
  } catch (error) {
    if (error instanceof z.ZodError) return [400, { error: z.prettifyError(error) }]
    const isBadInput = error instanceof FactweaveError ? BAD_INPUT.includes(error.code) : error instanceof SyntaxError
    return [isBadInput ? 400 : 500, { error: (error as Error).message }]
  }
}
