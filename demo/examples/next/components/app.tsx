'use client'
import { usePathname } from 'next/navigation'
import { useState } from 'react'
import { MemoryProvider, useDevice } from '@/lib/client'
import { Chat } from './chat'
import { Memories } from './memories'
import { Sidebar } from './sidebar'

function Screen({ user }: { user: string }) {
  const path = usePathname()
  const { connection } = useDevice()
  const [newId, setNewId] = useState(() => crypto.randomUUID())
  const id = path.split('/')[2] ?? newId
  // Signing out closes the memory in every tab, where the hooks go on giving what they last read.
  if (connection === 'closed') {
    return (
      <p className="sign-in">
        Your chats were removed from this browser. <a href="/">Continue</a>
      </p>
    )
  }
  return (
    <div className="app">
      <Sidebar user={user} onNewChat={() => setNewId(crypto.randomUUID())} />
      {path === '/memory' ? <Memories /> : <Chat key={id} id={id} isNew={id === newId} />}
    </div>
  )
}

export function App({ user, url }: { user: string; url: string }) {
  return (
    <MemoryProvider user={user} url={url}>
      <Screen user={user} />
    </MemoryProvider>
  )
}
