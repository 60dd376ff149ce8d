import type { ThreadList } from 'factweave/react'

interface Props {
  list: ThreadList
  current: string
  /** With no id, a new chat. */
  choose(id: string | undefined): void
}

function whenText(time: number): string {
  const date = new Date(time)
  const isToday = date.toDateString() === new Date().toDateString()
  return date.toLocaleString(undefined, isToday ? { timeStyle: 'short' } : { dateStyle: 'medium' })
}

export function ChatList({ list: { threads, hasMore, loadMore, isLoading }, current, choose }: Props) {
  return (
    <nav className="chats" aria-label="Chats" aria-busy={isLoading}>
      <button type="button" className="new" onClick={() => choose(undefined)}>
        New chat
      </button>
      {threads.map(({ id, title, updatedAt }) => (
        <button type="button" key={id} className="bare" aria-current={id === current} onClick={() => choose(id)}>
          <span dir="auto">{title ?? 'Untitled'}</span>
          <small>{whenText(updatedAt)}</small>
        </button>
      ))}
      {hasMore && (
        <button type="button" onClick={loadMore}>
          Older chats
        </button>
      )}
    </nav>
  )
}
