import { type AnyMemory, bytesOf, type Commit, encodeDated, fail, failureOf, idOf } from '../core/index.js'
import { encodeHandoff, wireLimits } from '../protocol/index.js'
import { linkOf } from './device-link.js'

/** The most that a commit's clock offset takes. */
const OFFSET_BYTES = 40

export interface HandoffOptions {
  /** In characters. The default, 6,000, fits in an HTTP header. In a request's body it can be up to 1,048,576. */
  maxLength?: number | undefined
}

/**
 * A string for a request to your back end, which passes it to the server's `admit` and then reads a
 * memory that has this device's writes. Unsent writes that do not fit are named, and must come over the socket.
 */
export function handoff(memory: AnyMemory, { maxLength = 6000 }: HandoffOptions = {}): string {
  const { ledger, server, written, options } = linkOf(memory)
  if (!server) fail('no_server', 'This memory has no server to hand off to. Give openMemory a url.')
  if (ledger.isForgotten) fail('closed', 'This memory was cleared.')
  if (!(maxLength > 0 && maxLength <= wireLimits.handoffLength))
    fail('invalid_argument', `maxLength is ${maxLength}; give 1 to ${wireLimits.handoffLength}.`)
  const last = new Map(written)
  const unsent = [...server.outbox.commits].flatMap(([writer, commits]) => {
    if (server.isForeign(writer) && !written.has(writer)) return []
    // What a restored server has lost may be elided here. To the server that is a gap, for which it rejects the whole.
    const gap = commits.findIndex(({ elided }) => elided?.length)
    if (gap < 0) last.set(writer, (commits[commits.length - 1] as Commit).clock)
    return gap < 0 ? commits : commits.slice(0, gap)
  })
  // A failure that is known here was reported here, and must not fail every later request.
  const after = Array.from(last, ([writer, clock]) => idOf(writer, clock)).filter((id) => !failureOf(ledger, id))
  const sender = server.isFirstRelease
    ? {}
    : { appVersion: options.appVersion || undefined, life: server.life?.life || undefined }
  const encode = (count: number) =>
    encodeHandoff(memory.space, { after, update: encodeDated(unsent.slice(0, count)), sender })
  const bare = encode(0)
  if (bare.length > maxLength)
    fail(
      'limit_exceeded',
      `The receipts alone take ${bare.length} characters. Raise maxLength, or await memory.sync().`,
    )
  // bytesOf errs high, and base64 spends 4 characters on 3 bytes.
  let room = (maxLength - bare.length) * 0.75 - 4
  const count = unsent.findIndex((commit) => {
    room -= bytesOf(commit) + 24 + OFFSET_BYTES
    return room < 0
  })
  return encode(count < 0 ? unsent.length : count)
}
