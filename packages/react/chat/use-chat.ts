import type { ChatStatus, FileUIPart } from 'ai'
import { useMemo, useRef, useState, useSyncExternalStore } from 'react'
import { asError, FactweaveError, fail, type Memory, quote, type Receipt, type Schema } from '../../core/index.js'
import type { Live, Message, Part, Thread, ThreadMessage } from '../../prompt/index.js'
import { type ThreadView, useThread } from '../thread.js'
import { attachmentOf, storedApartIn, useFiles } from './files.js'
import { type ChatMessage, groupsOf, type Loaded, toChatMessage } from './ui-messages.js'

export interface ChatInput {
  text?: string | undefined
  files?: FileList | readonly (File | FileUIPart)[] | undefined
  /** In place of `text` and `files`. */
  parts?: ChatMessage['parts'] | undefined
  /** Edits this message of the user's, and asks again from there. */
  messageId?: string | undefined
}

/** As the AI SDK's `useChat` gives it. No function rejects: what goes wrong shows in `error`. */
export interface Chat<S extends Schema = Schema> extends Omit<ThreadView<Thread<S> | undefined>, 'messages' | 'error'> {
  readonly id: string
  readonly messages: ChatMessage[]
  /** `submitted` lasts for as long as the question waits, which offline may be long. */
  readonly status: ChatStatus
  readonly error: Error | undefined
  readonly live: Live | undefined
  /** With nothing to send, it retries a reply that failed. */
  sendMessage(input?: ChatInput): Promise<void>
  /** By default the last reply. After a failure it retries: the reply, or the message that could not be sent. */
  regenerate(options?: { messageId?: string | undefined }): Promise<void>
  stop(): Promise<void>
  clearError(): void
  addToolApprovalResponse(response: { id: string; approved: boolean; reason?: string | undefined }): Promise<void>
  addToolOutput(result: {
    toolCallId: string
    tool?: string
    state?: 'output-available' | 'output-error'
    output?: unknown
    errorText?: string
  }): Promise<void>
}

const subscribeToNothing = () => () => {}

async function contentOf({ text, files = [], parts }: ChatInput): Promise<Message['content']> {
  const texts = parts?.flatMap((part) => (part.type === 'text' ? part.text : [])) ?? (text ? [text] : [])
  const given = parts?.filter((part) => part.type === 'file') ?? Array.from<File | FileUIPart>(files)
  if (!given.length) return texts.join('\n') || fail('invalid_argument', 'sendMessage needs text or files.')
  return [...(await Promise.all(given.map(attachmentOf))), ...texts.map((one): Part => ({ type: 'text', text: one }))]
}

interface Made {
  readonly count: number
  readonly message: ChatMessage
  /** Each of its parts that is stored apart, and what it showed of that. */
  readonly files: readonly (readonly [Part, Part])[]
}

/** Only the reply that is being streamed is made again for each token, so the other messages need not render again. */
function useChatMessages(messages: readonly ThreadMessage[], live: Live | undefined, loaded: Loaded) {
  const [made] = useState(() => new WeakMap<ThreadMessage, Made>())
  return useMemo(() => {
    const { groups, current } = groupsOf(messages, live)
    const shown = groups.map((group) => {
      const last = group.messages[group.messages.length - 1]
      if (group === current || !last) return toChatMessage(group, live, loaded)
      const known = made.get(last)
      const isSame = known?.count === group.messages.length && known.message.id === group.id
      if (isSame && known.files.every(([part, read]) => loaded(part) === read)) return known.message
      const message = toChatMessage(group, undefined, loaded)
      const files = storedApartIn(group.messages).map((part) => [part, loaded(part)] as const)
      made.set(last, { count: group.messages.length, message, files })
      return message
    })
    return { messages: shown, hasBegun: !!current && groups.includes(current) }
  }, [messages, live, loaded])
}

function statusOf(live: Live | undefined, hasBegun: boolean): ChatStatus {
  if (!live || live.status === 'paused') return 'ready'
  if (live.status === 'failed') return 'error'
  return live.status === 'answering' && hasBegun ? 'streaming' : 'submitted'
}

/** One thread as the AI SDK's chat components expect it, offline and on every device. */
export function useChat<S extends Schema>(
  memory: Memory<S> | undefined,
  id: string,
  options?: { isNew?: boolean | undefined },
): Chat<S> {
  const { messages: stored, error: loadError, ...view } = useThread(memory, id, options)
  const { thread } = view
  const getLive = () => thread?.live
  const live = useSyncExternalStore(thread?.subscribe ?? subscribeToNothing, getLive, getLive)
  const { messages, hasBegun } = useChatMessages(stored, live, useFiles(memory as Memory | undefined, stored))
  const [trouble, setTrouble] = useState<{ id: string; memory: unknown; error: FactweaveError }>()
  const latest = useRef({ thread, messages })
  latest.current = { thread, messages }

  const actions = useMemo(() => {
    /** What the error that shows is about, if that is a message which could not be sent. */
    let unsent: ChatInput | undefined
    // Reading a file takes time, in which the user may open another chat.
    let own = thread
    const act = async (
      work: (thread: Thread<S>) => Receipt | undefined | Promise<Receipt | undefined>,
      input?: ChatInput,
    ) => {
      const show = (cause: unknown) => {
        unsent = input
        setTrouble({ id, memory, error: asError(cause, 'invalid_argument', 'That did not work') })
      }
      unsent = undefined
      setTrouble(undefined)
      if (latest.current.thread?.id === id) own = latest.current.thread
      try {
        const receipt = await work(own ?? fail('not_loaded', 'The memory has not opened yet.'))
        if (memory?.status.connection !== 'local')
          receipt?.synced().catch((error) => error.code === 'refused' && show(error))
      } catch (cause) {
        show(cause)
      }
    }
    // A message waits for the files of those that were sent before it.
    let queue: Promise<unknown> = Promise.resolve()
    const find = (messageId: string) => {
      const { messages } = latest.current
      const at = messages.findIndex((one) => one.id === messageId)
      return at < 0 ? fail('not_found', `This chat has no message ${quote(messageId)}.`) : messages.slice(at, at + 2)
    }
    const sendMessage = (input?: ChatInput) =>
      act(async (handle) => {
        if (!input) return handle.retry()
        const reading = contentOf(input)
        const before = queue
        queue = Promise.allSettled([before, reading]).then(() => {})
        const [content] = await Promise.all([reading, before])
        return (input.messageId === undefined ? handle.ask(content) : handle.edit(input.messageId, content)).receipt
      }, input)
    return {
      sendMessage,
      regenerate: ({ messageId }: { messageId?: string | undefined } = {}) =>
        unsent && messageId === undefined
          ? sendMessage(unsent)
          : act((handle) => {
              const { messages } = latest.current
              const [first, next] = messageId === undefined ? messages.slice(-1) : find(messageId)
              const reply = first?.role === 'user' ? next : first
              const isLast = !reply || reply === messages[messages.length - 1]
              if (!reply || (isLast && handle.live?.status === 'failed')) return handle.retry()
              return void handle.regenerate(isLast ? undefined : reply.metadata?.messageId)
            }),
      stop: () => act((handle) => handle.stop()),
      clearError: () => void act((handle) => (handle.live?.status === 'failed' ? handle.stop() : undefined)),
      addToolApprovalResponse: ({ id: call, approved, reason }) =>
        act((handle) => handle.approve(call, approved, reason)),
      addToolOutput: ({ toolCallId, state, output = null, errorText }) =>
        act((handle) => {
          if (!handle.live?.calls.some((call) => call.id === toolCallId))
            fail('not_found', `No tool call ${quote(toolCallId)} waits for a result in this chat.`)
          const result = state === 'output-error' ? { output: errorText ?? '', isError: true } : { output }
          return handle.append({ role: 'tool', content: [{ type: 'tool-result', id: toolCallId, ...result }] }).receipt
        }),
    } satisfies Partial<Chat<S>>
  }, [memory, id])

  const failure = useMemo(
    () => (live?.error === undefined ? undefined : new FactweaveError('callback_failed', live.error)),
    [live?.error],
  )
  const error = (trouble?.id === id && trouble.memory === memory ? trouble.error : undefined) ?? failure ?? loadError
  const status = statusOf(live, hasBegun)
  return { ...view, ...actions, id, messages, live, error, status: error && status === 'ready' ? 'error' : status }
}
