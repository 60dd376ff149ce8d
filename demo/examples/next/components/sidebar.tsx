import { usePathname } from 'next/navigation'
import type { MouseEvent, ReactNode } from 'react'
import { signOut } from '@/app/actions'
import { useConversations, useDevice } from '@/lib/client'

/** Next's own link asks the server for the page. This one works offline. */
function LocalLink({ href, onFollow, children }: { href: string; onFollow?: () => void; children: ReactNode }) {
  const isCurrent = usePathname() === href
  function follow(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return
    event.preventDefault()
    history.pushState(null, '', href)
    onFollow?.()
  }
  return (
    <a href={href} aria-current={isCurrent ? 'page' : undefined} onClick={follow}>
      {children}
    </a>
  )
}

export function Sidebar({ user, onNewChat }: { user: string; onNewChat: () => void }) {
  const { threads, hasMore, loadMore } = useConversations()
  const { connection, unsent, clear } = useDevice()
  async function leave() {
    if (unsent > 0 && !confirm('Some changes have not been sent, and will be lost. Sign out anyway?')) return
    await clear()
    await signOut()
  }
  return (
    <aside>
      <LocalLink href="/" onFollow={onNewChat}>
        New chat
      </LocalLink>
      <LocalLink href="/memory">Memory</LocalLink>
      <h2>Conversations</h2>
      <nav aria-label="Conversations">
        {threads.map(({ id, title }) => (
          <LocalLink key={id} href={`/chat/${id}`}>
            {title ?? 'Untitled'}
          </LocalLink>
        ))}
        {hasMore && (
          <button type="button" onClick={loadMore}>
            More
          </button>
        )}
      </nav>
      <footer>
        <div>
          <strong>{user}</strong>
          <output aria-label="Connection" className={connection}>
            {connection}
          </output>
        </div>
        <button type="button" onClick={leave}>
          Sign out
        </button>
      </footer>
    </aside>
  )
}
