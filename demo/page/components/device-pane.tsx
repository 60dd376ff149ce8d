import { useConflicts, useStatus, useThreads } from 'factweave/react'
import { useState } from 'react'
import { FIRST_THREAD } from '../../shared/schema.js'
import type { Device } from '../device.js'
import { Chat } from './chat.js'
import { ChatList } from './chat-list.js'
import { Icon } from './icon.js'
import { WhoIsHere } from './presence.js'

interface Props {
  device: Device
  isHome: boolean
  canPopOut: boolean
  isLocked: boolean
}

const CHATS_PER_PAGE = 20

function Connection({ device: { memory, title, setOnline } }: { device: Device }) {
  const connection = useStatus(memory, 'connection')
  const unsent = useStatus(memory, 'unsent')
  const isOn = connection !== 'disconnected'
  const state = connection === 'connected' ? (unsent ? 'Sending' : 'Synced') : isOn ? 'Reconnecting' : 'Offline'
  return (
    <>
      <p className={connection === 'connected' ? 'state' : 'state away'}>
        {state}
        {connection !== 'connected' && unsent > 0 && ` · ${unsent} unsent`}
        <WhoIsHere memory={memory} />
      </p>
      <button
        type="button"
        role="switch"
        className="switch"
        aria-checked={isOn}
        aria-label={`${title} online`}
        onClick={() => setOnline(!isOn)}
      >
        Online
      </button>
    </>
  )
}

function Notices({ device: { memory } }: { device: Device }) {
  const lastError = useStatus(memory, 'lastError')
  const conflicts = useConflicts(memory)
  const notices = [
    lastError?.code === 'storage_failed' && `This device cannot save. Sync goes on. ${lastError.message}`,
    conflicts.length > 0 && `Two answers for ${conflicts.map(({ key }) => key).join(', ')}. Pick one in memory.`,
  ].filter(Boolean)
  return notices.map((notice) => (
    <p key={String(notice)} className="notice" role="alert">
      {notice}
    </p>
  ))
}

export function DevicePane({ device, isHome, canPopOut, isLocked }: Props) {
  const { memory, name, title } = device
  const list = useThreads(memory, { limit: CHATS_PER_PAGE })
  const [chosen, setChosen] = useState<{ id: string; isNew: boolean }>()
  const [isListOpen, setListOpen] = useState(false)
  // Until its user chooses a chat, a device shows the latest.
  const id = chosen?.id ?? list.threads[0]?.id ?? FIRST_THREAD
  const choose = (other: string | undefined) => {
    setChosen({ id: other ?? crypto.randomUUID(), isNew: !other })
    setListOpen(false)
  }
  return (
    <section className={`card device ${name}`} aria-label={title}>
      <fieldset disabled={isLocked}>
        <header>
          <button
            type="button"
            className="bare toggle"
            aria-expanded={isListOpen}
            onClick={() => setListOpen(!isListOpen)}
          >
            <Icon name="list" label="Chats" />
          </button>
          <h2>
            {title}
            {canPopOut && (
              <a href={`/?space=${memory.space}&device=${name}`} target="_blank" rel="noopener">
                <Icon name="popOut" label="Open in its own tab" />
              </a>
            )}
          </h2>
          <Connection device={device} />
        </header>
        <div className={isListOpen ? 'screen listing' : 'screen'}>
          <ChatList list={list} current={id} choose={choose} />
          <Chat device={device} id={id} isNew={!!chosen?.isNew} isHome={isHome}>
            <Notices device={device} />
          </Chat>
        </div>
      </fieldset>
    </section>
  )
}
