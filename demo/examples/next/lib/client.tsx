// All of the browser's factweave code.
import { clearDevice, defineSchema, type Memory, openMemory, set } from 'factweave'
import { useFact, useMemory, useStatus, useThreads } from 'factweave/react'
import { useChat } from 'factweave/react/chat'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { createContext, type ReactNode, use } from 'react'
import { z } from 'zod'
import { fetchToken } from './token'

const schema = defineSchema({ memories: set(z.string()) })
const Context = createContext<Memory<typeof schema> | undefined>(undefined)

export function MemoryProvider({ user, url, children }: { user: string; url: string; children: ReactNode }) {
  const options = { schema, space: user, url, auth: fetchToken, source: 'stated', history: 'on-demand' } as const
  const { memory, error } = useMemory(() => openMemory({ ...options, storage: indexedDbStorage() }), user)
  return error ? <p role="alert">{error.message}</p> : <Context value={memory}>{children}</Context>
}

export const useConversations = () => useThreads(use(Context), { limit: 30 })
export const useConversation = (id: string, isNew: boolean) => useChat(use(Context), id, { isNew })

export function useMemories() {
  const memory = use(Context)
  return { memories: useFact(memory, 'memories'), erase: (member: string) => memory?.erase('memories', { member }) }
}

export function useDevice() {
  const memory = use(Context)
  const clear = async () => memory && clearDevice(memory, { discardUnsent: true })
  return { connection: useStatus(memory, 'connection'), unsent: useStatus(memory, 'unsent'), clear }
}
