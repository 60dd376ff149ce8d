import { usePresence } from 'factweave/react'
import { useEffect } from 'react'
import { z } from 'zod'
import type { Companion } from '../../shared/schema.js'
import { listed } from '../../shared/words.js'

const STATE = z.object({ typingIn: z.string() })
const PAUSE_MS = 3000

const namesOf = (peers: readonly { session?: string | undefined }[]) =>
  listed([...new Set(peers.flatMap(({ session }) => session ?? []))])

export function WhoIsHere({ memory }: { memory: Companion }) {
  const names = namesOf(usePresence(memory).peers)
  return names && <span className="quiet"> · {names} here</span>
}

/** Tells the other devices while this one's draft changes, and names those that are typing in the same chat. */
export function useTyping(memory: Companion, chat: string, draft: string): string {
  const { peers, set } = usePresence(memory, STATE)
  useEffect(() => {
    set(draft ? { typingIn: chat } : undefined)
    const pause = setTimeout(() => set(undefined), PAUSE_MS)
    return () => clearTimeout(pause)
  }, [set, chat, draft])
  return namesOf(peers.filter(({ state }) => state?.typingIn === chat))
}
