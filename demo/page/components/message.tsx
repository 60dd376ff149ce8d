import type { ChatMessage } from 'factweave/react/chat'
import { useState } from 'react'
import { type Chat, type Device, senderOf } from '../device.js'
import { Why } from './why.js'

interface Props {
  device: Device
  thread: Chat | undefined
  message: ChatMessage
  isGrowing: boolean
}

export function Message({ device, thread, message: { id, role, parts, metadata }, isGrowing }: Props) {
  const [isExplained, setExplained] = useState(false)
  const text = parts.flatMap((part) => (part.type === 'text' && part.text) || []).join('\n\n')
  // A picture at any other address would have the page call a stranger's server.
  const pictures = parts.flatMap((part) => (part.type === 'file' && part.url.startsWith('data:image/') ? part : []))
  const sender = role === 'user' && senderOf(id)
  const isElsewhere = sender && sender !== device.name
  const replyId = role === 'assistant' && !isGrowing && metadata?.messageId
  if (!text && !pictures.length) return null
  return (
    <div className={`message ${role}${isElsewhere ? ' elsewhere' : ''}`}>
      {pictures.map(({ url, filename }, index) => (
        <img key={index} src={url} alt={filename ?? 'A picture'} />
      ))}
      {text && (
        <p className="bubble" dir="auto">
          {text}
        </p>
      )}
      {isElsewhere && <small>from the {sender}</small>}
      {replyId && (
        <button
          type="button"
          className="bare why"
          aria-expanded={isExplained}
          onClick={() => setExplained(!isExplained)}
        >
          Why did it say that?
        </button>
      )}
      {replyId && isExplained && thread && <Why memory={device.memory} thread={thread} replyId={replyId} />}
    </div>
  )
}
