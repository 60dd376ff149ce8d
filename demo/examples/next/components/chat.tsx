import { type SubmitEvent, useState } from 'react'
import { useConversation, useDevice } from '@/lib/client'
import { Message } from './message'

export function Chat({ id, isNew }: { id: string; isNew: boolean }) {
  const chat = useConversation(id, isNew)
  const { connection } = useDevice()
  const [text, setText] = useState('')
  const [files, setFiles] = useState<File[]>([])
  const isBusy = chat.status === 'submitted' || chat.status === 'streaming'
  const canSend = Boolean(chat.thread) && !chat.isLoading && (text.trim() !== '' || files.length > 0)

  function send(event: SubmitEvent) {
    event.preventDefault()
    void chat.sendMessage({ text, files })
    setText('')
    setFiles([])
    history.replaceState(null, '', `/chat/${id}`)
  }

  return (
    <main className="chat">
      <div className="scroller">
        <div role="log" aria-busy={chat.isLoading}>
          {isNew && chat.messages.length === 0 && <h1>What can I help with?</h1>}
          {chat.hasEarlier && (
            <button type="button" onClick={chat.loadEarlier}>
              Earlier messages
            </button>
          )}
          {chat.messages.map((message) => (
            <Message key={message.id} message={message} />
          ))}
          {chat.status === 'submitted' && (
            <p className="hint">{connection === 'connected' ? 'Thinking…' : 'Waiting for a connection…'}</p>
          )}
          {chat.error && <p role="alert">{chat.error.message}</p>}
          {!isBusy && chat.messages.length > 0 && (
            <button type="button" onClick={() => chat.regenerate()}>
              {chat.live?.status === 'failed' ? 'Retry' : 'Regenerate'}
            </button>
          )}
        </div>
      </div>
      <form onSubmit={send}>
        {files.length > 0 && (
          <p className="hint">
            {files.map(({ name }) => name).join(', ')}{' '}
            <button type="button" onClick={() => setFiles([])}>
              Remove
            </button>
          </p>
        )}
        <label>
          Attach
          <input
            type="file"
            accept="image/png,image/jpeg,image/gif,image/webp,application/pdf"
            multiple
            onChange={({ target }) => {
              setFiles([...files, ...(target.files ?? [])])
              target.value = ''
            }}
          />
        </label>
        <input
          aria-label="Message"
          placeholder="Message"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        {isBusy && (
          <button type="button" onClick={chat.stop}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={!canSend}>
          Send
        </button>
      </form>
    </main>
  )
}
