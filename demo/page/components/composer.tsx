import type { AttachmentPart, Message } from 'factweave/prompt'
import { useRef, useState } from 'react'
import { LONGEST_MESSAGE } from '../../shared/schema.js'
import type { Device } from '../device.js'
import { Icon } from './icon.js'
import { useTyping } from './presence.js'

interface Props {
  device: Device
  chat: string
  send(content: Message['content']): void
  /** What has become of the reply that is owed, if one is. */
  progress: string | false
  stop(): unknown
}

/** What Anthropic's and OpenAI's models both take. */
const PICTURE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp']
const MOST_PICTURE_MB = 5

async function readPicture(file: File): Promise<AttachmentPart> {
  if (!PICTURE_TYPES.includes(file.type)) throw new Error('Choose a PNG, JPEG, GIF or WebP picture.')
  if (file.size > MOST_PICTURE_MB * 1e6) throw new Error(`Choose a picture of at most ${MOST_PICTURE_MB} MB.`)
  const unreadable = new Error('That file cannot be read as a picture.')
  const bitmap = await createImageBitmap(file).catch(() => Promise.reject(unreadable))
  bitmap.close()
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result as string)
    reader.onerror = () => reject(unreadable)
    reader.readAsDataURL(file)
  })
  return { type: 'attachment', mediaType: file.type, name: file.name, url }
}

export function Composer({ device: { memory, name }, chat, send, progress, stop }: Props) {
  const [draft, setDraft] = useState('')
  const [picture, setPicture] = useState<AttachmentPart>()
  const [problem, setProblem] = useState('')
  const field = useRef<HTMLInputElement>(null)
  const typing = useTyping(memory, chat, draft)
  const activity = progress || (typing && `The ${typing} is typing`)
  const stopReply = () => {
    field.current?.focus({ preventScroll: true })
    stop()
  }
  const attach = (file: File | undefined) => {
    setProblem('')
    if (file) readPicture(file).then(setPicture, (error: Error) => setProblem(error.message))
    field.current?.focus()
  }
  const submit = () => {
    const text = draft.trim()
    if (picture) send(text ? [picture, { type: 'text', text }] : [picture])
    else if (text) send(text)
    setDraft('')
    setPicture(undefined)
    setProblem('')
  }
  return (
    <>
      <p className="aside activity">
        {activity && <span className="working">{activity}</span>}
        {progress && (
          <button type="button" onClick={stopReply}>
            Stop
          </button>
        )}
      </p>
      {problem && (
        <p className="notice" role="alert">
          {problem}
        </p>
      )}
      {picture && (
        <p className="attached">
          <img src={picture.url} alt="" />
          <span>{picture.name}</span>
          <button type="button" onClick={() => setPicture(undefined)}>
            Remove
          </button>
        </p>
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault()
          submit()
        }}
      >
        <label className="attach">
          <Icon name="picture" label="Attach a picture" />
          <input
            type="file"
            accept={PICTURE_TYPES.join()}
            onChange={({ target }) => {
              attach(target.files?.[0])
              target.value = ''
            }}
          />
        </label>
        <input
          type="text"
          ref={field}
          aria-label={`Message from the ${name}`}
          placeholder="Tell it something"
          autoComplete="off"
          maxLength={LONGEST_MESSAGE}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        <button type="submit" className="primary">
          Send
        </button>
      </form>
    </>
  )
}
