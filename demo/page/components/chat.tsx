import type { Live, Message as Said } from 'factweave/prompt'
import { useStatus } from 'factweave/react'
import { useChat } from 'factweave/react/chat'
import { type ReactNode, useRef, useState } from 'react'
import { type Device, USER } from '../device.js'
import { model } from '../home.js'
import { Composer } from './composer.js'
import { Message } from './message.js'

interface Props {
  device: Device
  id: string
  isNew: boolean
  isHome: boolean
  /** Goes above the messages. */
  children: ReactNode
}

const SUGGESTIONS = {
  phone: ['I live in Lisbon', 'I’m Maria, and I love jazz', 'What’s the weather in Oslo?'],
  browser: [
    'What do you know about me?',
    'Tell me how you work',
    ...(model ? [] : ['Pretend to fail', 'Pretend to hang']),
  ],
}

function progressOf(live: Live | undefined, isOnline: boolean): string {
  if (live?.status !== 'answering') return isOnline ? 'Waiting for the assistant' : 'Waiting for a connection'
  if (!live.parts.some(({ type }) => type === 'text')) return 'Thinking'
  return live.by && live.by !== USER ? `Writing (${live.by})` : 'Writing (offline)'
}

export function Chat({ device, id, isNew, isHome, children }: Props) {
  const { memory } = device
  const chat = useChat(memory, id, { isNew })
  const { messages, status, live, thread } = chat
  const isOnline = useStatus(memory, 'connection') === 'connected'
  const [failure, setFailure] = useState('')
  const log = useRef<HTMLDivElement>(null)

  const attempt = (work: Promise<void>) => {
    setFailure('')
    log.current?.scrollTo(0, 0)
    work.catch((error: Error) => setFailure(error.message))
  }
  const send = (content: Said['content']) => thread && attempt(device.ask(thread, content))
  // Each of these buttons is about to go, and the keyboard's place would go with it.
  const suggest = (text: string) => {
    log.current?.focus()
    send(text)
  }
  const retry = () => {
    log.current?.focus()
    if (thread) attempt(chat.regenerate().then(() => device.answerOffline(thread)))
  }

  const isBusy = status === 'submitted' || status === 'streaming'
  const last = messages.at(-1)
  // A reply that was stopped after a tool call has no words to carry the mark.
  const isUnanswered = last?.role === 'user' || last?.parts.every(({ type }) => type !== 'text')
  const wasStopped = !live && (isUnanswered || last?.metadata?.stopped)
  const problem = failure || chat.error?.message
  return (
    <div className="chat">
      {children}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div className="messages" role="log" aria-label="Messages" aria-busy={isBusy} tabIndex={0} ref={log}>
        {isHome && !messages.length ? (
          <div className="suggestions">
            <p className="quiet">Say something here, and watch it reach the other device.</p>
            {SUGGESTIONS[device.name].map((text) => (
              <button type="button" key={text} onClick={() => suggest(text)}>
                {text}
              </button>
            ))}
          </div>
        ) : (
          <div className="said">
            {chat.hasEarlier && (
              <button type="button" onClick={chat.loadEarlier}>
                Earlier messages
              </button>
            )}
            {messages.map((message) => (
              <Message key={message.id} {...{ device, message, thread }} isGrowing={isBusy && message === last} />
            ))}
            {(problem || wasStopped) && (
              <p className={problem ? 'aside failed' : 'aside'} role={problem ? 'alert' : undefined}>
                {problem || (isUnanswered ? 'No reply.' : 'Stopped.')}{' '}
                <button type="button" onClick={retry}>
                  Retry
                </button>
              </p>
            )}
          </div>
        )}
      </div>
      <Composer
        device={device}
        chat={id}
        send={send}
        progress={isBusy && progressOf(live, isOnline)}
        stop={chat.stop}
      />
    </div>
  )
}
