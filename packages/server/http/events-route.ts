import { setMaxListeners } from 'node:events'
import { z } from 'zod'
import { type Memory, type Unsubscribe, waitUntil } from '../../core/index.js'
import { type Live, type LivePart, loadThread, type Thread } from '../../prompt/index.js'
import { reading } from './lend-memory.js'
import { type Call, defineRoute } from './route.js'
import { name, timeoutMs } from './shapes.js'

/** How often the grant is checked again. It also keeps proxies from closing a quiet stream. */
const BEAT_MS = 5000

type Send = (event: string, data: unknown) => void

const textOf = (part: LivePart | undefined) => (part && 'text' in part ? part : undefined)

/** What the last part has gained, if that is all that has changed. */
function growthOf(before: Live | undefined, live: Live | undefined) {
  if (!before || !live || before.parts.length !== live.parts.length) return undefined
  const index = live.parts.length - 1
  const [last, next] = [textOf(before.parts[index]), textOf(live.parts[index])]
  const others = (one: Live) => JSON.stringify({ ...one, parts: undefined })
  const isSame =
    live.parts.every((part, at) => at === index || part === before.parts[at]) && others(before) === others(live)
  if (!isSame || !last || next?.type !== last.type || !next.text.startsWith(last.text)) return undefined
  return { index, text: next.text.slice(last.text.length) }
}

/** Returns what sends all that has changed since it was last called. */
function threadTeller(thread: Thread, send: Send): () => void {
  let told: (Partial<Pick<Thread, 'messages' | 'info'>> & { live?: Live | undefined }) | undefined
  return () => {
    const { messages, live, info } = thread
    const before = told?.messages ?? []
    if (messages !== told?.messages) {
      const kept = messages.findIndex((message, at) => message !== before[at])
      const keep = kept < 0 ? messages.length : kept
      send('messages', { keep, messages: messages.slice(keep) })
    }
    if (JSON.stringify(info) !== JSON.stringify(told?.info)) send('info', info)
    const growth = live !== told?.live && growthOf(told?.live, live)
    if (growth) growth.text && send('text', growth)
    else if (!told || live !== told.live) send('live', live ?? null)
    told = { messages, live, info }
  }
}

async function follow(memory: Memory, thread: Thread | undefined, call: Call): Promise<void> {
  const { hub, grant, signal, stopping } = call
  const { response, send } = call.openStream()
  if (response.req.method === 'HEAD') return void response.end()
  const keys = new Set<string>()
  const tellThread = thread && threadTeller(thread, send)
  let isDue = false
  let hasEnded = false
  // A slow reader skips to the latest, so nothing waits for it here.
  const tell = () => {
    isDue = false
    if (hasEnded || response.writableNeedDrain) return
    if (keys.size) send('facts', { keys: [...keys].sort() })
    keys.clear()
    tellThread?.()
  }
  const tellSoon = () => {
    if (!isDue) queueMicrotask(tell)
    isDue = true
  }
  const subscribe = (wake: () => void): Unsubscribe => {
    const end = () => {
      hasEnded = true
      wake()
    }
    const beat = () => {
      stopBeating = hub.clock.after(BEAT_MS, beat)
      if (!response.writableNeedDrain) response.write(':\n\n')
      call.authorize().catch(end)
    }
    let stopBeating = hub.clock.after(BEAT_MS, beat)
    const stops = [
      () => stopBeating(),
      () => stopping?.removeEventListener('abort', end),
      grant?.expiresAt === undefined ? undefined : hub.clock.after(grant.expiresAt - hub.clock.now(), end),
      memory.onStatus(({ connection }) => connection === 'closed' && end()),
      memory.subscribe((change) => {
        for (const key of change.keys) keys.add(key)
        tellSoon()
      }),
      thread?.subscribe(tellSoon),
    ]
    if (stopping) setMaxListeners(0, stopping)
    stopping?.addEventListener('abort', end)
    response.on('drain', tell)
    return () => {
      hasEnded = true
      for (const stop of stops) stop?.()
    }
  }
  send('ready', {})
  tell()
  await waitUntil('the stream to end', () => hasEnded || stopping?.aborted || undefined, subscribe, { signal }).catch(
    () => {},
  )
  response.end()
}

export const eventsRoute = defineRoute(
  {
    name: 'events',
    method: 'GET',
    summary: 'Follow a space, and one thread of it, as server-sent events. Each connection starts from the present.',
    input: z.strictObject({ thread: name.optional(), timeoutMs }),
    output: z.undefined(),
    isStream: true,
  },
  ({ thread, timeoutMs }, call) =>
    reading(call, { timeoutMs }, async (memory) => {
      const handle =
        thread === undefined ? undefined : await loadThread(memory, thread, { signal: call.signal, timeoutMs })
      await follow(memory, handle, call)
      return undefined
    }),
)
