import { checkObject, checkSpelling, fail, waitUntil } from '../../../core/index.js'
import { dueTurnOf, loadThread, type Thread } from '../../../prompt/index.js'
import type { AnswerOptions, Feed, Server } from '../../../server/public.js'
import { mayLearn, serveLearning } from './learning.js'
import { type AssistantOptions, checkOptions } from './options.js'
import { type Answered, AssistantTurn, type Refuse } from './turn.js'

export interface ServeOptions extends Omit<AnswerOptions, 'leaseMs'> {
  /** Is asked before each turn. Text that it returns refuses the turn, and shows on the user's devices as its failure. */
  refuse?: Refuse | undefined
}

export interface Assistant {
  /** Answers every thread that waits on this server's store, until the server or the returned feed closes. */
  serve(server: Pick<Server, 'answer' | 'feed'>, options?: ServeOptions): Feed
  /**
   * Answers one thread's turn, in a route or on a device, and resolves once all is stored. Undefined if nothing waits,
   * or another peer has it. When `signal` aborts, another peer may take over.
   */
  answer(
    thread: Pick<Thread, 'id' | 'live'>,
    options?: { signal?: AbortSignal | undefined; offline?: boolean | undefined },
  ): Promise<Answered | undefined>
}

/** Resolves when the chores are done, or sooner if another turn is due. */
async function untilDue(thread: Thread, chores: Promise<void>): Promise<void> {
  const done = new AbortController()
  const isDue = waitUntil('a turn', () => dueTurnOf(thread), thread.subscribe, { signal: done.signal }).catch(() => {})
  await Promise.race([chores, isDue])
  done.abort()
}

/** An assistant with memory tools, recall, learning, compaction and titles, on any model of the AI SDK. */
export function createAssistant(options: AssistantOptions): Assistant {
  checkOptions(options)
  return {
    serve(server, given = {}) {
      const { refuse, ...answering } = checkObject(given, "serve's options, such as { concurrency },")
      checkSpelling(given, ['refuse'])
      if (typeof server?.answer !== 'function')
        fail('invalid_argument', 'serve takes what `await createServer(…)` gave.')
      const handle: Parameters<Server['answer']>[0] = async ({ memory, threadId, signal }) => {
        const thread = await loadThread(memory, threadId, { signal })
        let chores: Promise<void> | undefined
        try {
          while (dueTurnOf(thread) && !signal.aborted) {
            const due = dueTurnOf(thread)
            const turn = await AssistantTurn.start(options, thread, { signal, offline: false })
            if (!turn || (await turn.run(refuse)).outcome === 'dropped' || due === dueTurnOf(thread)) break
            chores ??= turn.tidy(signal).then(() => {
              chores = undefined
            })
            await untilDue(thread, chores)
          }
        } finally {
          await chores
        }
      }
      const feeds = [server.answer(handle, { ...answering, leaseMs: options.leaseMs })]
      if (mayLearn(options)) feeds.push(serveLearning(options, server, answering))
      return {
        close: async (wait) => void (await Promise.all(feeds.map((feed) => feed.close(wait)))),
        remove: async () => void (await Promise.all(feeds.map((feed) => feed.remove()))),
      }
    },
    async answer(thread, given = {}) {
      const { signal, offline } = checkObject(given, "answer's options, such as { signal },")
      checkSpelling(given, ['signal', 'offline'])
      const turn = await AssistantTurn.start(options, thread, { signal, offline })
      const answered = await turn?.run(undefined)
      if (answered?.outcome !== 'dropped') await turn?.tidy(signal)
      if (answered?.outcome === 'finished' || answered?.outcome === 'stopped') await turn?.learn(signal)
      return answered
    },
  }
}
