import { textOf } from 'factweave/prompt'
import { useConflicts, useMessages, useStatus } from 'factweave/react'
import { useLayoutEffect, useRef, useState } from 'react'
import { authorOf, model, say } from './assistant.js'
import { type Device, TITLES } from './device.js'

const LONGEST_MESSAGE = 2000
const SUGGESTIONS = {
  phone: ['I live in Lisbon', 'I love jazz and hiking'],
  browser: ['My dog is called Rex', 'What do you know about me?'],
}

function Connection({ device: { memory, name, setOnline } }: { device: Device }) {
  const connection = useStatus(memory, 'connection')
  const unsent = useStatus(memory, 'unsent')
  const isOn = connection !== 'disconnected'
  const state = connection === 'connected' ? (unsent ? 'Sending' : 'Synced') : isOn ? 'Reconnecting' : 'Offline'
  return (
    <>
      <p className={connection === 'connected' ? 'state' : 'state away'}>
        {state}
        {connection !== 'connected' && unsent > 0 && ` · ${unsent} unsent`}
      </p>
      <button
        type="button"
        role="switch"
        className="switch"
        aria-checked={isOn}
        aria-label={`${TITLES[name]} online`}
        onClick={() => setOnline(!isOn)}
      >
        Online
      </button>
    </>
  )
}

function Notices({ device: { memory }, failure }: { device: Device; failure: string }) {
  const lastError = useStatus(memory, 'lastError')
  const conflicts = useConflicts(memory)
  const notices = [
    failure,
    lastError?.code === 'storage_failed' && `This device cannot save. Sync goes on. ${lastError.message}`,
    conflicts.length > 0 && `Two answers for ${conflicts.map(({ key }) => key).join(', ')}. Pick one in memory.`,
  ].filter(Boolean)
  return notices.map((notice) => (
    <p key={String(notice)} className="notice" role="alert">
      {notice}
    </p>
  ))
}

function Messages({ device, send }: { device: Device; send(text: string): void }) {
  const messages = useMessages(device.thread).filter(textOf)
  const box = useRef<HTMLDivElement>(null)
  useLayoutEffect(() => {
    const element = box.current as HTMLElement
    // It fires at once for each new message, and again when a notice or a keyboard takes some of the room.
    const observer = new ResizeObserver(() => element.scrollTo(0, element.scrollHeight))
    observer.observe(element)
    return () => observer.disconnect()
  }, [messages.length])
  const suggest = (text: string) => {
    // The button is about to go, and the keyboard's place would go with it.
    box.current?.focus()
    send(text)
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="messages" role="log" aria-label="Messages" tabIndex={0} ref={box}>
      {!messages.length && (
        <div className="suggestions">
          <p className="quiet">Say something here, and watch it reach the other device.</p>
          {SUGGESTIONS[device.name].map((text) => (
            <button type="button" key={text} onClick={() => suggest(text)}>
              {text}
            </button>
          ))}
        </div>
      )}
      {messages.map((message) => {
        const author = authorOf(message.id)
        const isElsewhere = message.role === 'user' && author !== device.name
        const caption = isElsewhere ? `from the ${author}` : model && author === 'rules' && 'rule-based'
        return (
          <div key={message.id} className={`message ${message.role}${isElsewhere ? ' elsewhere' : ''}`}>
            <p className="bubble" dir="auto">
              {textOf(message)}
            </p>
            {caption && <small>{caption}</small>}
          </div>
        )
      })}
    </div>
  )
}

export function Chat({ device, isAlone }: { device: Device; isAlone: boolean }) {
  const [draft, setDraft] = useState('')
  const [isWaiting, setWaiting] = useState(false)
  const [failure, setFailure] = useState('')
  const title = TITLES[device.name]
  const send = (text: string) => {
    if (!text || isWaiting) return
    setFailure('')
    setWaiting(true)
    say(device, text)
      .catch((error: Error) => setFailure(error.message))
      .finally(() => setWaiting(false))
  }
  return (
    <section className={`card device ${device.name}`} aria-label={title}>
      <header>
        <h2>
          {title}
          {!isAlone && (
            <a href={`/?space=${device.memory.space}&device=${device.name}`} target="_blank" rel="noopener">
              <svg viewBox="0 0 16 16" role="img">
                <title>Open in its own tab</title>
                <path d="M6 3.5H3.5v9h9V10M9 3h4v4M13 3 7.5 8.5" />
              </svg>
            </a>
          )}
        </h2>
        <Connection device={device} />
      </header>
      <Messages device={device} send={send} />
      <Notices device={device} failure={failure} />
      <form
        onSubmit={(event) => {
          event.preventDefault()
          if (isWaiting) return
          send(draft.trim())
          setDraft('')
        }}
      >
        <input
          aria-label={`Message from the ${device.name}`}
          placeholder={isWaiting && model ? 'Waiting for the model…' : 'Tell it something'}
          autoComplete="off"
          maxLength={LONGEST_MESSAGE}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        <button type="submit" className="primary" aria-disabled={isWaiting}>
          Send
        </button>
      </form>
    </section>
  )
}
