import { type OpenOptions, openMemory } from 'factweave'
import type { Assistant } from 'factweave/ai-sdk'
import type { Message, Thread } from 'factweave/prompt'
import { type Companion, schema } from '../shared/schema.js'

export const TITLES = { phone: 'Phone', browser: 'Browser' } as const

export const USER = 'you'

export type DeviceName = keyof typeof TITLES
export type Chat = Thread<typeof schema>

export interface Device {
  readonly name: DeviceName
  readonly title: string
  readonly memory: Companion
  setOnline(isOnline: boolean): void
  ask(chat: Chat, content: Message['content']): Promise<void>
  /** The server answers what it can reach. With no connection, the stand-in does so here, if there is one. */
  answerOffline(chat: Chat): Promise<void>
}

export interface DeviceOptions extends Pick<OpenOptions, 'space' | 'url' | 'storage' | 'history' | 'WebSocket'> {
  title?: string
  standIn: Assistant | undefined
}

/** A message's id starts with the device that sent it. */
export const senderOf = (id: string) => Object.keys(TITLES).find((name) => id.startsWith(`${name}:`))

export async function openDevice(name: DeviceName, { title, standIn, ...options }: DeviceOptions): Promise<Device> {
  const memory = await openMemory({ ...options, schema, source: 'stated', actor: USER, session: name })
  const answerOffline = async (chat: Chat): Promise<void> => {
    if (memory.status.connection === 'connected') return
    const answered = await standIn?.answer(chat)
    // A question that was sent during the reply is answered next.
    if (answered?.outcome === 'finished' || answered?.outcome === 'stopped') await answerOffline(chat)
  }
  return {
    name,
    title: title ?? TITLES[name],
    memory,
    setOnline: (isOnline) => (isOnline ? memory.connect() : memory.disconnect()),
    async ask(chat, content) {
      chat.ask(content, { id: `${name}:${crypto.randomUUID()}` })
      await answerOffline(chat)
    },
    answerOffline,
  }
}
