import * as decoding from 'lib0/decoding'
import * as encoding from 'lib0/encoding'
import { fail, fromBase64Url, hashText, isId, orFail, quote, seal, toBase64Url, unseal } from '../core/index.js'
import { type Hello, isWhole } from './messages.js'
import { wireLimits } from './wire-limits.js'

/** What a client puts in an HTTP request, so that the answer cannot miss its writes. */
export interface Handoff {
  /** Ids of the commits that the answer must come after. */
  after: readonly string[]
  /** The unsent commits, or the first of them if not all fit. The rest can only come over the socket. */
  update: Uint8Array
  /** What a hello would say of its device. The first release cannot read a handoff that has any of it. */
  sender?: Sender | undefined
}

export type Sender = Pick<Hello, 'appVersion' | 'life'>

const PREFIX = 'fw1.'

/** Keeps one space's writes out of another without naming the space. */
const tagOf = (space: string) => hashText(space).slice(0, 8)

/** The result is safe in a header, a URL and JSON. */
export function encodeHandoff(space: string, { after, update, sender = {} }: Handoff): string {
  const fields = Object.entries(sender).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`))
  const bytes = encoding.encode((encoder) => {
    encoding.writeVarString(encoder, [tagOf(space), ...after, ...fields].join(' '))
    encoding.writeUint8Array(encoder, update)
  })
  return PREFIX + toBase64Url(seal(bytes))
}

/** Checks the envelope only: `update` is as untrusted as any upload. */
export function decodeHandoff(space: string, text: string): Handoff {
  if (typeof text !== 'string' || !/^fw\d+\./.test(text))
    fail('malformed', 'That is not a handoff. Pass the string that handoff(memory) returned.')
  if (!text.startsWith(PREFIX)) fail('unsupported_version', 'The handoff has a later format; upgrade factweave.')
  if (text.length > wireLimits.handoffLength)
    fail('limit_exceeded', `The handoff is over ${wireLimits.handoffLength} characters.`)
  return orFail('malformed', 'The handoff does not decode', () => {
    const decoder = decoding.createDecoder(unseal(fromBase64Url(text.slice(PREFIX.length))))
    const [tag, ...words] = decoding.readVarString(decoder).split(' ')
    const after = words.filter((word) => !word.includes('='))
    const fields = words.filter((word) => word.includes('=')).map((word) => word.split('='))
    const sender = Object.fromEntries(fields.map(([name, value]) => [name, Number(value)]))
    if (decoder.pos > decoder.arr.length || !after.every(isId) || !Object.values(sender).every(isWhole))
      fail('malformed', 'The handoff names no valid receipts.')
    if (tag !== tagOf(space)) fail('invalid_argument', `The handoff was made for another space than ${quote(space)}.`)
    return { after, update: decoding.readTailAsUint8Array(decoder), ...(fields.length > 0 && { sender }) }
  })
}
