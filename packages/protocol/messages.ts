import * as decoding from 'lib0/decoding'
import * as encoding from 'lib0/encoding'
import { decodeUtf8 } from 'lib0/string'
import {
  type Ask,
  type Found,
  fail,
  isAsk,
  isId,
  isName,
  isObject,
  orFail,
  parseJson,
  readBytes,
  readNumber,
  type Vector,
} from '../core/index.js'

export const PROTOCOL_VERSION = 1
/** The only document of a space so far. The handshake names it so that more can follow. */
export const MAIN_DOCUMENT = 'main'

export const isWhole = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

/** The first message of our own client. Sent again on an open connection, it refreshes the token. */
export interface Hello {
  protocol: number
  document: string
  token?: string | undefined
  session?: string | undefined
  /** Absent means 0. */
  appVersion?: number | undefined
  /** The `life` and the `ticket` of the last welcome that the device had. */
  life?: number | undefined
  ticket?: string | undefined
  /** From a device that has had no welcome: when its oldest record was written, by its clock, and how long ago. */
  oldestAt?: number | undefined
  ageMs?: number | undefined
  /** The device has no token, and only wants to know whether its space was deleted. */
  onlyAsks?: boolean | undefined
  /**
   * Asks to be sent history as elided clocks: always, or with `facts-first` where there is much of it, which the client
   * then fetches. It counts only in a connection's first hello.
   */
  history?: 'on-demand' | 'facts-first' | undefined
  /**
   * What the client holds: a baseline, and the clocks beyond it. It counts only in a connection's first hello, and stands
   * for the request, which the client sends only if the welcome does not repeat the baseline.
   */
  baseline?: string | undefined
  clocks?: string[] | undefined
}

export interface Welcome {
  protocol: number
  epoch: string
  /** How often the space has been deleted and reopened, each counting one. Absent means 0. */
  life?: number | undefined
  /** Proves that its holder was let into this life, and so may learn of its end. It opens nothing. */
  ticket?: string | undefined
  /** The actor that the token names. Left out without auth. */
  actor?: string | undefined
  /** Whether the server takes other actors' records from this connection. */
  relay: boolean
  /** When the token expires, in milliseconds from now. */
  expiresInMs?: number | undefined
  /** The server's clock as it sends this, in epoch milliseconds. A pong has it too. Release 0.1.0 sends neither. */
  now?: number | undefined
  /** Whether the server answers `ask` and `live`. Release 0.1.0 does not, and sends the whole space whatever the hello says. */
  answers?: boolean | undefined
  /** The hello's, if the server holds it. The vector then lists only the clocks beyond it, and the answer follows. */
  baseline?: string | undefined
}

export type Message =
  /** y-websocket's sync step 1: "send what a holder of this vector lacks". */
  | { type: 'request'; vector: Vector }
  /** y-websocket's sync step 2. From the server, it is the last piece of the answer to a request. */
  | { type: 'reply'; update: Uint8Array }
  /** y-websocket's update: an upload, or a piece of an answer, or a broadcast to a stock provider. */
  | { type: 'update'; update: Uint8Array }
  /** y-protocols' awareness update, which carries presence. */
  | { type: 'awareness'; update: Uint8Array }
  /** y-websocket's other messages, and any type from a later version. */
  | { type: 'ignored' }
  | { type: 'hello'; hello: Hello }
  /** Answers each hello. In the first, `vector` is what the server has on its disk, as of `seq`. */
  | { type: 'welcome'; welcome: Welcome; seq: number; vector: Vector }
  /**
   * The connection's first `count` uploads are dealt with. `vector` is what is on disk for the writers
   * in them: short of what was sent, where the server left records out. Follows any refusal's `changes`.
   */
  | { type: 'ack'; count: number; seq: number; vector: Vector }
  /** A broadcast to our own client. It holds only what is on the server's disk. */
  | { type: 'changes'; seq: number; update: Uint8Array }
  /** A heartbeat and a barrier: the pong follows the answers to all earlier messages, and all changes up to then. */
  | { type: 'ping'; id: number }
  /** By the count of `tombstones`, a partial reader can tell that it has missed some. */
  | { type: 'pong'; id: number; seq: number; now?: number | undefined; tombstones?: number | undefined }
  /** A question about history. Any records that answer it come as updates, and then `found` ends the answer. */
  | { type: 'ask'; id: number; ask: Ask }
  | { type: 'found'; id: number; found: Found }
  /** About a live turn, in either direction and outside the order of the rest. Its reader checks it. */
  | { type: 'live'; id: number; live: object }

// Once the reply to its request has arrived, a client that gets `seq` in an ack, changes or pong has
// been sent everything up to that seq.

const SYNC_STEPS = ['request', 'reply', 'update'] as const
/** The first number of a message. Those under 100 are y-websocket's. */
export const MESSAGE_TYPES = {
  sync: 0,
  awareness: 1,
  denied: 2,
  queryAwareness: 3,
  hello: 100,
  welcome: 101,
  ack: 102,
  changes: 103,
  ping: 104,
  pong: 105,
  ask: 106,
  found: 107,
  live: 108,
} as const

function writeVector(encoder: encoding.Encoder, vector: Vector): void {
  const clocks = [...vector]
  encoding.writeVarUint(encoder, clocks.length)
  for (const [writer, clock] of clocks) {
    encoding.writeVarUint(encoder, writer)
    encoding.writeVarUint(encoder, clock)
  }
}

export function encodeMessage(message: Exclude<Message, { type: 'ignored' }>): Uint8Array {
  const encoder = encoding.createEncoder()
  const write = (...numbers: number[]) => {
    for (const number of numbers) encoding.writeVarUint(encoder, number)
  }
  switch (message.type) {
    case 'request':
      write(MESSAGE_TYPES.sync, 0)
      encoding.writeVarUint8Array(
        encoder,
        encoding.encode((inner) => writeVector(inner, message.vector)),
      )
      break
    case 'reply':
    case 'update':
      write(MESSAGE_TYPES.sync, SYNC_STEPS.indexOf(message.type))
      encoding.writeVarUint8Array(encoder, message.update)
      break
    case 'awareness':
      write(MESSAGE_TYPES.awareness)
      encoding.writeVarUint8Array(encoder, message.update)
      break
    case 'hello':
      write(MESSAGE_TYPES.hello)
      encoding.writeVarString(encoder, JSON.stringify(message.hello))
      break
    case 'welcome':
      write(MESSAGE_TYPES.welcome)
      encoding.writeVarString(encoder, JSON.stringify(message.welcome))
      write(message.seq)
      writeVector(encoder, message.vector)
      break
    case 'ack':
      write(MESSAGE_TYPES.ack, message.count, message.seq)
      writeVector(encoder, message.vector)
      break
    case 'changes':
      write(MESSAGE_TYPES.changes, message.seq)
      encoding.writeVarUint8Array(encoder, message.update)
      break
    case 'ask':
    case 'found':
    case 'live':
      write(MESSAGE_TYPES[message.type], message.id)
      encoding.writeVarString(encoder, JSON.stringify((message as Record<string, unknown>)[message.type]))
      break
    case 'ping':
      write(MESSAGE_TYPES.ping, message.id)
      break
    case 'pong':
      write(MESSAGE_TYPES.pong, message.id, message.seq)
      if (message.now !== undefined) write(message.now)
      if (message.tombstones !== undefined) write(message.tombstones)
  }
  return encoding.toUint8Array(encoder)
}

function readVector(decoder: decoding.Decoder): Vector {
  const vector = new Map<number, number>()
  for (let count = readNumber(decoder); count > 0; count--) vector.set(readNumber(decoder), readNumber(decoder))
  return vector
}

/** Fields that this version does not know are let through, so that later versions can add some. */
function readObject<T>(
  decoder: decoding.Decoder,
  what: string,
  isValid: (fields: Record<string, unknown>) => boolean,
): T {
  // The parser's own message would quote the text, which may hold a token.
  const fields = parseJson(decodeUtf8(readBytes(decoder)))
  return isObject(fields) && isValid(fields) ? (fields as T) : fail('malformed', `The ${what} is not valid.`)
}

function readMessage(decoder: decoding.Decoder): Message {
  switch (readNumber(decoder)) {
    case MESSAGE_TYPES.sync: {
      const type = SYNC_STEPS[readNumber(decoder)] ?? fail('malformed', 'The sync message has an unknown step.')
      const bytes = readBytes(decoder)
      return type === 'request' ? { type, vector: readVector(decoding.createDecoder(bytes)) } : { type, update: bytes }
    }
    case MESSAGE_TYPES.awareness:
      return { type: 'awareness', update: readBytes(decoder) }
    case MESSAGE_TYPES.hello: {
      const isHello = ({
        protocol,
        document,
        token = '',
        session = 'none',
        baseline = '0.0',
        clocks = [],
        appVersion = 0,
        life = 0,
        ageMs = 0,
        oldestAt = 0,
        ticket = '',
      }: Record<string, unknown>) =>
        typeof protocol === 'number' &&
        [appVersion, life, ageMs].every(isWhole) &&
        typeof oldestAt === 'number' &&
        typeof ticket === 'string' &&
        isId(baseline) &&
        Array.isArray(clocks) &&
        clocks.every(isId) &&
        isName(document) &&
        typeof token === 'string' &&
        isName(session)
      return { type: 'hello', hello: readObject(decoder, 'handshake', isHello) }
    }
    case MESSAGE_TYPES.welcome: {
      const isWelcome = ({ protocol, epoch, actor = 'none', now = 0 }: Record<string, unknown>) =>
        typeof protocol === 'number' && isName(epoch) && isName(actor) && Number.isSafeInteger(now)
      const welcome = readObject<Welcome>(decoder, 'handshake', isWelcome)
      return { type: 'welcome', welcome, seq: readNumber(decoder), vector: readVector(decoder) }
    }
    case MESSAGE_TYPES.ack:
      return { type: 'ack', count: readNumber(decoder), seq: readNumber(decoder), vector: readVector(decoder) }
    case MESSAGE_TYPES.changes:
      return { type: 'changes', seq: readNumber(decoder), update: readBytes(decoder) }
    case MESSAGE_TYPES.ask:
      return { type: 'ask', id: readNumber(decoder), ask: readObject(decoder, 'question', isAsk) }
    case MESSAGE_TYPES.found: {
      const isFound = ({ ids }: Record<string, unknown>) => Array.isArray(ids) && ids.every(isId)
      return { type: 'found', id: readNumber(decoder), found: readObject(decoder, 'answer', isFound) }
    }
    case MESSAGE_TYPES.live:
      return { type: 'live', id: readNumber(decoder), live: readObject(decoder, 'note', isObject) }
    case MESSAGE_TYPES.ping:
      return { type: 'ping', id: readNumber(decoder) }
    case MESSAGE_TYPES.pong: {
      const [id, seq] = [readNumber(decoder), readNumber(decoder)]
      const readOptional = () => (decoding.hasContent(decoder) ? readNumber(decoder) : undefined)
      return { type: 'pong', id, seq, now: readOptional(), tombstones: readOptional() }
    }
    default:
      return { type: 'ignored' }
  }
}

/** Throws `malformed`, and nothing else, on bad bytes. */
export function decodeMessage(bytes: Uint8Array): Message {
  return orFail('malformed', 'The message does not decode', () => readMessage(decoding.createDecoder(bytes)))
}
