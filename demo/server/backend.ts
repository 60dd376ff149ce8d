import type { IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import { createAssistant } from 'factweave/ai-sdk'
import { createServer } from 'factweave/server'
import { WebSocketServer } from 'ws'
import { assistantOptions } from '../shared/assistant.js'
import { schema, spaceName } from '../shared/schema.js'
import { modelOptions } from './model.js'
import { Watchers } from './requests.js'
import type { Settings } from './settings.js'
import { openStage, STORY_PATH, type Stage } from './stage.js'

const SYNC_PATH = '/sync'
const MOST_STAGES = 20
const LONGEST_ERROR = 500

/** The user's own server with its assistant, and a stage for each story that is playing. */
export async function openBackend({ data, model }: Pick<Settings, 'data' | 'model'>) {
  const onError = ({ message }: Error) =>
    console.error((model?.key ? message.replaceAll(model.key, '…') : message).slice(0, LONGEST_ERROR))
  const watchers = new Watchers()
  const server = await createServer({ data, schema, auth: false, http: false, path: SYNC_PATH, onError })
  createAssistant({ ...assistantOptions(watchers.tell), ...(model && modelOptions(model)) }).serve(server)

  const sockets = new WebSocketServer({ noServer: true, maxPayload: 1 })
  /** Undefined while a stage opens. */
  const stages = new Map<string, Stage | undefined>()

  /** A stage lasts as long as the socket that asked for it, so a tab that closes leaves nothing behind. */
  async function lendStage(space: string, socket: Duplex): Promise<void> {
    if (stages.has(space) || stages.size >= MOST_STAGES)
      throw new Error(`A story was refused: ${MOST_STAGES} can be open at once, each in a space of its own.`)
    stages.set(space, undefined)
    const opening = openStage(space, watchers.tell)
    socket.once('close', () => {
      opening
        .then((stage) => stage.server.close())
        .catch(onError)
        .finally(() => stages.delete(space))
    })
    stages.set(space, await opening)
  }

  return {
    stageOf: (space: string) => stages.get(space),

    /** False for a socket that is nobody's. */
    async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<boolean> {
      const [, path, name] = /^(\/\w+)\/([^?]*)/.exec(request.url ?? '') ?? []
      const space = spaceName.safeParse(name).data
      if (!space) return false
      if (path === SYNC_PATH) return server.handleUpgrade(request, socket, head)
      if (path === STORY_PATH) return stages.get(space)?.server.handleUpgrade(request, socket, head) ?? false
      if (path === '/stage') await lendStage(space, socket)
      else if (path !== '/requests') return false
      sockets.handleUpgrade(request, socket, head, (opened) => watchers.add(opened, space))
      return true
    },

    onError,

    async close() {
      watchers.close()
      await server.close()
    },
  }
}
