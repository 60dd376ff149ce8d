import { getToolName, isToolUIPart, type UIMessage } from 'ai'

function Part({ part }: { part: UIMessage['parts'][number] }) {
  if (part.type === 'text') return <p>{part.text}</p>
  if (isToolUIPart(part)) return <p className="hint">Tool: {getToolName(part)}</p>
  if (part.type !== 'file') return null
  const name = part.filename ?? 'Attachment'
  if (part.mediaType.startsWith('image/')) return <img src={part.url} alt={name} />
  return (
    <a href={part.url} download={name}>
      {name}
    </a>
  )
}

export function Message({ message }: { message: UIMessage<{ stopped?: true }> }) {
  return (
    <article className={message.role} aria-label={message.role === 'user' ? 'You' : 'Assistant'}>
      {message.parts.map((part, index) => (
        <Part key={index} part={part} />
      ))}
      {message.metadata?.stopped && <p className="hint">Stopped</p>}
    </article>
  )
}
