import type { IncomingMessage } from 'node:http'
import { fail } from '../../core/index.js'
import { HttpError } from './responses.js'

export interface RequestContext {
  readonly isForeign: boolean
  /** Aborts when the server begins to stop. Without it an event stream lasts until the hub closes. */
  readonly stopping?: AbortSignal | undefined
}

export function bearerOf({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(headers.authorization ?? '')?.[1]
}

export function requireMethod(request: IncomingMessage, ...methods: ('GET' | 'POST')[]): void {
  if (methods.some((method) => method === (request.method === 'HEAD' ? 'GET' : request.method))) return
  throw new HttpError(405, 'invalid_argument', `This path takes ${methods.join(' or ')}.`, {
    allow: methods.join(', '),
  })
}

/** Stops at the limit but leaves the socket open, so that the sender can be told. */
function readBytes(request: IncomingMessage, limit: number, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let size = 0
    const refuse = () => {
      request.off('data', take)
      reject(new HttpError(413, 'limit_exceeded', `The body is over ${limit} bytes. Split the request.`))
    }
    const take = (chunk: Buffer) => {
      size += chunk.length
      if (size > limit) refuse()
      else chunks.push(chunk)
    }
    const abandon = () => reject(new HttpError(499, 'aborted', 'The sender left.'))
    if (signal.aborted) return abandon()
    if (Number(request.headers['content-length']) > limit) return refuse()
    signal.addEventListener('abort', abandon)
    request.on('data', take).on('end', () => resolve(Buffer.concat(chunks)))
  })
}

export async function readJson(request: IncomingMessage, limit: number, signal: AbortSignal): Promise<unknown> {
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = request.headers
  // A page cannot send this type to another origin without asking first, which stops forged requests.
  if (!/^application\/json\s*(;|$)/i.test(type))
    throw new HttpError(415, 'invalid_argument', 'Send JSON, with the header Content-Type: application/json.')
  // A framework's body parser got here first.
  if (request.readableEnded) return 'body' in request ? request.body : undefined
  if (encoding !== 'identity') throw new HttpError(415, 'invalid_argument', 'Send the body without compression.')
  const bytes = await readBytes(request, limit, signal)
  let text: string
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    return fail('malformed', 'The body is not UTF-8.')
  }
  try {
    return text.trim() ? JSON.parse(text) : {}
  } catch (cause) {
    return fail('malformed', `The body is not JSON: ${(cause as Error).message}`)
  }
}
