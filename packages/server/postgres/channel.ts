import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto'
import { type Unsubscribe, within } from '../../core/index.js'
import type { Channel } from '../store/store.js'
import type { Connection, Query } from './database.js'
import type { Hints } from './hints.js'

/** The number is the payload's version. */
const CHANNEL = 'factweave_live_1'

/**
 * The secret is a row of the entries' table, under an id that no space's hash can equal. So whoever may read the
 * spaces may read it, and there is no migration, which would lock released nodes out.
 */
const SECRET_ID = `convert_to('channel secret', 'UTF8')`
const ADD_SECRET = `INSERT INTO factweave_entries VALUES (${SECRET_ID}, 0, 0, $1) ON CONFLICT DO NOTHING`
const READ_SECRET = `SELECT encode(data, 'hex') AS secret FROM factweave_entries WHERE space = ${SECRET_ID}`

// A payload is base64 of: the sender, a nonce that counts its pieces, the tag, and the encrypted flags and piece.
const SENDER_BYTES = 16
const NONCE_BYTES = 12
const TAG_BYTES = 16
const COUNT_BYTES = 6
/** That keeps a payload under PostgreSQL's 8,000 bytes. */
const PIECE_BYTES = 5_800
const FIRST = 1
const LAST = 2

/** Messages that may wait for a connection which hangs. The nodes repeat what is dropped. */
const BACKLOG = 10_000
/** How long closing waits for the last messages to go. */
const FAREWELL_MS = 1_000

const keyOf = (secret: Buffer, sender: Buffer) => createHmac('sha256', secret).update(sender).digest()

/**
 * Carries messages between nodes by NOTIFY. Any role of the database may listen and notify, so they are encrypted
 * and authenticated. They use the listening connection, which no write can hold up.
 */
export class PostgresChannel implements Channel {
  private readonly hints: Hints
  private readonly listeners = new Set<(message: string) => void>()
  private readonly sender = randomBytes(SENDER_BYTES)
  /** The last piece heard from each other node, and the pieces so far of its unfinished batch. */
  private readonly senders = new Map<string, { count: number; pieces: Buffer[] | undefined }>()
  private count = 0
  private outbox: string[] = []
  private sending: Promise<void> | undefined
  private subscribed: Connection | undefined
  private secret: Buffer | undefined
  private isSecretCurrent = false
  private unwatch: Unsubscribe | undefined

  constructor(hints: Hints) {
    this.hints = hints
  }

  send(message: string): void {
    if (this.outbox.length < BACKLOG) this.outbox.push(message)
    this.sending ??= this.flush()
  }

  listen(listener: (message: string) => void): Unsubscribe {
    this.listeners.add(listener)
    this.unwatch ??= this.hints.watch(({ type }) => {
      if (type !== 'anything') return
      // The connection may be new, or a restore may have deleted the secret.
      this.isSecretCurrent = false
      this.sending ??= this.flush()
    })
    this.sending ??= this.flush()
    return () => void this.listeners.delete(listener)
  }

  async close(): Promise<void> {
    this.listeners.clear()
    if (this.sending) await within('the last notifications', this.sending, { timeoutMs: FAREWELL_MS }).catch(() => {})
  }

  private async flush(): Promise<void> {
    do {
      const messages = this.outbox.splice(0)
      await this.hints
        .borrow(async (connection) => {
          const secret = await this.prepare(connection)
          if (!messages.length) return
          const payloads = this.encrypt(secret, Buffer.from(JSON.stringify(messages)))
          await connection.query(`SELECT pg_notify('${CHANNEL}', payload) FROM unnest($1::text[]) payload`, [payloads])
        })
        // The next poll finds a broken connection, and the nodes then tell each other everything again.
        .catch(() => {})
    } while (this.outbox.length)
    this.sending = undefined
  }

  private async prepare(connection: Connection): Promise<Buffer> {
    if (this.subscribed !== connection) {
      await connection.query(`LISTEN ${CHANNEL}`)
      connection.onNotification(CHANNEL, (payload) => this.hear(payload))
      this.subscribed = connection
    }
    if (this.secret && this.isSecretCurrent) return this.secret
    this.isSecretCurrent = true
    this.secret = undefined
    this.secret = await readSecret(connection.query)
    return this.secret
  }

  private encrypt(secret: Buffer, batch: Buffer): string[] {
    const key = keyOf(secret, this.sender)
    const payloads: string[] = []
    for (let start = 0; start < batch.length; start += PIECE_BYTES) {
      const end = start + PIECE_BYTES
      const nonce = Buffer.alloc(NONCE_BYTES)
      nonce.writeUIntBE(++this.count, 0, COUNT_BYTES)
      const cipher = createCipheriv('aes-256-gcm', key, nonce)
      const flags = Buffer.of((start ? 0 : FIRST) | (end < batch.length ? 0 : LAST))
      const body = [cipher.update(flags), cipher.update(batch.subarray(start, end)), cipher.final()]
      payloads.push(Buffer.concat([this.sender, nonce, cipher.getAuthTag(), ...body]).toString('base64'))
    }
    return payloads
  }

  private hear(payload: string): void {
    const piece = this.secret && decrypt(this.secret, Buffer.from(payload, 'base64'))
    if (!piece || piece.sender.equals(this.sender)) return
    const { count, flags, bytes } = piece
    const name = piece.sender.toString('hex')
    const last = this.senders.get(name)
    // A listener could send a payload again.
    if (last && count <= last.count) return
    const pieces = flags & FIRST ? [] : count - 1 === last?.count ? last.pieces : undefined
    pieces?.push(bytes)
    this.senders.set(name, { count, pieces: flags & LAST ? undefined : pieces })
    if (!pieces || !(flags & LAST)) return
    for (const message of JSON.parse(Buffer.concat(pieces).toString()) as string[])
      for (const listener of this.listeners) listener(message)
  }
}

export async function readSecret(query: Query): Promise<Buffer> {
  const read = async () => (await query<{ secret: string }>(READ_SECRET))[0]?.secret
  let secret = await read()
  while (!secret) {
    await query(ADD_SECRET, [randomBytes(32)])
    secret = await read()
  }
  return Buffer.from(secret, 'hex')
}

/** Undefined for what no node of this store sent. Stores in other schemas of the database share the channel. */
function decrypt(secret: Buffer, payload: Buffer) {
  const [nonceAt, tagAt] = [SENDER_BYTES, SENDER_BYTES + NONCE_BYTES]
  const [sender, nonce] = [payload.subarray(0, nonceAt), payload.subarray(nonceAt, tagAt)]
  try {
    const decipher = createDecipheriv('aes-256-gcm', keyOf(secret, sender), nonce, { authTagLength: TAG_BYTES })
    decipher.setAuthTag(payload.subarray(tagAt, tagAt + TAG_BYTES))
    const body = Buffer.concat([decipher.update(payload.subarray(tagAt + TAG_BYTES)), decipher.final()])
    return { sender, count: nonce.readUIntBE(0, COUNT_BYTES), flags: body.readUInt8(0), bytes: body.subarray(1) }
  } catch {
    return undefined
  }
}
